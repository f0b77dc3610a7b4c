package nodedir

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failoverd/failoverd/internal/testkit/formattest"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// The fixtures' keys belong to a lab that is gone. The bubble's clock keeps their certificates current.
func TestFormat1DirectoriesStillOpenAndTrustEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)))
		out, dirs := formattest.Copy(t, "nodedir"), map[string]Dir{}
		for name, identity := range map[string]string{"admin": "admin:admin", "viewer": "viewer:viewer", "s2": "server:s2", "db2": "agent:db2"} {
			formattest.Record(t, filepath.Join(out, name, "node.json"), func() (manifest, error) {
				d, err := Open(filepath.Join(out, name))
				dirs[name] = d
				return manifest{Cluster: d.Cluster, Identity: d.Identity, Address: d.Address, DNS: d.DNS, Health: d.Health, Servers: d.Servers}, err
			})
			if got := dirs[name].Identity.String(); got != identity {
				t.Errorf("%s is %s", name, got)
			}
		}
		for _, dir := range dirs {
			must.Get(dirs["s2"].Credentials.Inspect(must.Get(os.ReadFile(dir.CertFile()))))
		}
		if !must.Get(dirs["db2"].BackupKey()).CanRead() {
			t.Error("the node for restore tests cannot read backups")
		}

		time.Sleep(2 * 365 * 24 * time.Hour)
		for _, name := range []string{"admin", "s2"} {
			must.Do(t, must.Get(Open(filepath.Join(out, name))).Credentials.Certificate().CheckCurrent(time.Now()))
		}
	})
}
