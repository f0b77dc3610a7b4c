package readiness

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/identity/pki"
)

func certificate(t *testing.T, authority string, until time.Time, names ...string) [][]byte {
	public, private, _ := ed25519.GenerateKey(nil)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{NotAfter: until, DNSNames: names},
		&x509.Certificate{Subject: pkix.Name{CommonName: authority}}, public, private)
	if err != nil {
		t.Fatal(err)
	}
	return [][]byte{der}
}

func TestEachDifferenceThatAnApplicationWouldMeetIsNamed(t *testing.T) {
	type facts = summary.DatabaseFacts
	const admit, reject = "host shop clerk all scram-sha-256", "host all all all reject"
	later, record := noon.AddDate(1, 0, 0), strings.TrimSuffix(string(well(t).Spec.Records[0].Name), ".")
	rules := func(f *facts, rules ...string) { f.HBA, f.HBADigests = rules, make([]string, len(rules)) }
	for _, test := range []struct {
		want, phrase string
		standby      func(*facts)
	}{
		{"", "", func(f *facts) { f.Settings["port"], f.Digests["primary_conninfo"] = "5433", "b" }},
		{"", "", func(f *facts) { rules(f, "host replication copy 10.0.0.1 trust", admit, reject) }},
		{"failure settings", `statement_timeout is "5s" on cat1 and "0" on cat2`, func(f *facts) { f.Settings["statement_timeout"] = "0" }},
		{"warning settings", "random_page_cost", func(f *facts) { f.Settings["random_page_cost"] = "4" }},
		{"failure settings", "app.key is not on cat2", func(f *facts) { delete(f.Digests, "app.key") }},
		{"failure hba", `cat2 lacks the hba rule "` + admit, func(f *facts) { rules(f, reject) }},
		{"failure hba", "another order", func(f *facts) { rules(f, reject, admit) }},
		{"failure hba", "other options", func(f *facts) { f.HBADigests[0] = "b" }},
		{"warning hba", "host all late", func(f *facts) { rules(f, admit, reject, "host all late all trust") }},
		{"failure hba", "staff ann clerk", func(f *facts) { f.Ident = nil }},
		{"failure collations", `"2.36" on cat1 and "2.28" on cat2`, func(f *facts) { f.Collations["the database shop"] = "2.28" }},
		{"failure files", "cat2 lacks the library x", func(f *facts) { f.Lacking = []string{"the library x"} }},
		{"warning files", "shop (locked)", func(f *facts) { f.Unread = []string{"shop (locked)"} }},
		{"warning extensions", "3.4 on cat1 and 3.3 on cat2", func(f *facts) { f.ExtensionVersions["postgis"] = "3.3" }},
		{"failure time-zones", "Europe/Lisbon", func(f *facts) { delete(f.TimeZones, "Europe/Lisbon") }},
		{"warning time-zones", "Asia/Tokyo", func(f *facts) { f.TimeZones["Asia/Tokyo"] = "3" }},
		{"failure tls", "another authority", func(f *facts) { f.Certificates = certificate(t, "theirs", later, record) }},
		{"failure tls", "expired", func(f *facts) { f.Certificates = certificate(t, "ours", noon.Add(-time.Hour), record) }},
		{"failure tls", record, func(f *facts) { f.Certificates = certificate(t, "ours", later) }},
	} {
		s := well(t)
		for _, node := range s.Spec.NodeNames() {
			f := s.Members[node].Database
			*f = facts{
				Version: f.Version, Free: f.Free, Ident: []string{"staff ann clerk"}, Certificates: certificate(t, "ours", later, record),
				Settings: map[string]string{
					"recovery_min_apply_delay": "0", "port": "5432", "statement_timeout": "5s", "random_page_cost": "1.1", "TimeZone": "Europe/Lisbon",
				},
				Digests:   map[string]string{"app.key": "a", "primary_conninfo": "a"},
				Installed: []string{"postgis"}, Available: []string{"postgis"}, ExtensionVersions: map[string]string{"postgis": "3.4"},
				Collations: map[string]string{"the database shop": "2.36"}, TimeZones: map[string]string{"Europe/Lisbon": "1", "Asia/Tokyo": "2"},
			}
			rules(f, admit, reject)
		}
		test.standby(s.Members["cat2"].Database)
		result := Assess(s.View, s.Facts, pki.Describe)
		var got []string
		for _, finding := range result.Findings {
			if finding.Level != summary.LevelOK {
				got = append(got, fmt.Sprintf("%s %s", finding.Level, finding.Check))
			}
		}
		if strings.Join(got, ", ") != test.want || !strings.Contains(fmt.Sprint(result.Findings), test.phrase) ||
			result.Ready == strings.HasPrefix(test.want, "failure") {
			t.Errorf("got %q, want %q with %q: %v", got, test.want, test.phrase, result.Findings)
		}
	}
}
