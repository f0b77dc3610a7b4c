package nodedir

import (
	"maps"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestInitKeepsALifetimeUntilAnotherIsGiven(t *testing.T) {
	topology := example()
	out := initialised(t, topology)
	must.Get(Init(topology, out, Options{Lifetime: time.Hour}))
	topology.Services["orders"].Nodes()["db3"] = model.Node{Address: "127.0.2.3:7401", Postgres: "127.0.2.3:5432"}
	must.Get(Init(topology, out, Options{}))
	for name, want := range map[string]time.Duration{"s1": time.Hour, "db3": time.Hour, "viewer": 365 * 24 * time.Hour} {
		if got := must.Get(Open(filepath.Join(out, name))).Credentials.Certificate().Lifetime(); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestInitLeavesARenewedCertificateAlone(t *testing.T) {
	out := initialised(t, example())
	s1, db1 := must.Get(Open(filepath.Join(out, "s1"))), must.Get(Open(filepath.Join(out, "db1")))
	issuer := must.Get(s1.Signer())
	must.Do(t, db1.Install(must.Get(issuer.Renew(db1.Credentials.Certificate()))))
	before := contents(t, out)
	must.Fail(t, db1.Install(must.Get(issuer.Renew(s1.Credentials.Certificate()))), "does not match")
	must.Get(Init(example(), out, Options{}))
	if !maps.Equal(before, contents(t, out)) {
		t.Error("files changed")
	}
}

func TestWhoCanGoOnAfterExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := initialised(t, example())
		time.Sleep(2 * 365 * 24 * time.Hour)
		for name, current := range map[string]bool{"s1": true, "admin": true, "db1": false} {
			if err := must.Get(Open(filepath.Join(out, name))).Credentials.Certificate().CheckCurrent(time.Now()); (err == nil) != current {
				t.Errorf("%s: got %v", name, err)
			}
		}
		viewer, admin := filepath.Join(out, "viewer"), must.Get(Open(filepath.Join(out, "admin")))
		_, err := Open(viewer)
		must.Fail(t, err, "expired at", "drctl credentials renew "+viewer)
		must.Do(t, admin.Renew(must.Get(admin.Inspect(viewer)), viewer, func(pki.Certificate) error { return nil }))
		must.Get(Open(viewer))

		time.Sleep(17*365*24*time.Hour + 180*24*time.Hour)
		must.Get(Init(example(), out, Options{}))
		time.Sleep(300 * 24 * time.Hour)
		must.Get(Open(filepath.Join(out, "s1")))
		must.Get(Open(filepath.Join(out, "operator")))
	})
}
