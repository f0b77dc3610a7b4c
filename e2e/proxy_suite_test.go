//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"net/netip"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// testVerdict leaves out the end of a name that has the path of a temporary file.
var testVerdict = regexp.MustCompile(`(?m)^\s*--- (PASS|FAIL|SKIP): ([^\s=]+)`)

func TestPgxsOwnTestsGiveTheSameResultsThroughTheProxy(t *testing.T) {
	long(t)
	needNamespaces(t) // Some of them dial made-up addresses, which must lead nowhere.
	c := startWithProxy(t, lab.Options{})
	c.sql(lab.DB1, "alter role app superuser; create extension hstore; create extension ltree; create domain uint64 as numeric(20, 0)")
	source, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/jackc/pgx/v5").Output()
	must.Do(t, err)
	for _, pkg := range []string{".", "pgconn"} {
		dir, program := filepath.Join(strings.TrimSpace(string(source)), pkg), filepath.Join(t.TempDir(), "suite")
		if output, err := exec.Command("go", "test", "-C", dir, "-vet=off", "-c", "-o", program).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		run := func(at netip.AddrPort) map[string]string {
			database := fmt.Sprintf("PGX_TEST_DATABASE=host=%s port=%d dbname=postgres user=app password='%s'", at.Addr(), at.Port(), appPassword)
			verdicts := map[string]string{}
			for _, match := range testVerdict.FindAllStringSubmatch(c.runOutside("env", "-C", dir, database, program, "-test.v", "-test.parallel=4").stdout, -1) {
				verdicts[match[2]] = match[1]
			}
			return verdicts
		}
		direct, through := run(c.Address(lab.DB1, lab.PostgresPort)), run(c.ProxyAddress(lab.ProxyPort))
		counts := map[string]int{}
		for _, name := range slices.Sorted(maps.Keys(direct)) {
			counts[direct[name]]++
			equal(t, name+" through the proxy", through[name], direct[name])
		}
		t.Logf("%s: %v", pkg, counts)
		equal(t, "most of them passed", counts["PASS"] > 100, true)
	}
}
