package config

import (
	"os"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/config/shape"
)

func TestManagedDatabasesAndFencersRefuseWhatCouldNotWork(t *testing.T) {
	file, err := os.ReadFile("../../examples/managed.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if ledger := mustParse(t, string(file)).Services["ledger"]; ledger.Database != nil || ledger.Failover.Lease.Std() != shape.ManagedLease ||
		!ledger.HasProvingFencer() {
		t.Errorf("got %+v", ledger)
	}
	for _, c := range [][3]string{
		{"        connection_lifetime: 2m\n", "", "a security group does so only with connection_lifetime"},
		{"sg-0bbbbbbbbbbbbbbbb", "sg-0aaaaaaaaaaaaaaaa", "must not fence the new"},
		{", oregon: sg-0bbbbbbbbbbbbbbbb", "", "has nothing for oregon"},
		{"driver: security-group", "driver: ec2", "does not stop a managed database"},
		{"oregon: {aws: {region: us-west-2}}", "oregon: {}", "has no AWS region"},
		{"{mode: automatic}", "{mode: automatic, leave_after: 1m}", "has no switchover"},
		{", ca_file: rds-ca.pem", "", `lacks the required key "ca_file"`},
		{"{instance_class: db.r6g.large}", "{}", `lacks the required key "instance_class"`},
		{"home: virginia", "home: ohio", "has nothing in ohio"},
		{"driver: rds", "driver: rds\n      durability: sync", "expected async"},
		{"services:", "drills: {d: {service: ledger, kind: switchover}}\nservices:", "cannot be undone"},
		{"services:", "drills: {d: {service: catalog, kind: game-day, fault: {kind: command, run: x}}}\nservices:", "only a person can undo"},
	} {
		if _, err := Parse("f.yaml", []byte(strings.Replace(string(file), c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %q for %q: got %v, want %q", c[1], c[0], err, c[2])
		}
	}
}
