//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestASwitchoverDrillThroughTheProxyPausesAndNeverFails(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Proxy: true, Edit: func(l *lab.Lab, topology string) string {
		topology = strings.Replace(quickDNS(topology), "hba: [", `hba: ["hostssl postgres,failoverd_system drill all scram-sha-256", `, 1)
		// The lab's application does not use the proxy, so its probe would fail in a move.
		topology = topology[:strings.Index(topology, "    probes:")] + topology[strings.Index(topology, "    records:"):]
		return topology + fmt.Sprintf(`drills:
  held: {service: orders, kind: switchover, expect: {rto: 30s, rpo: 0s, error_rate: 0%%},
    through: {address: "%s", user: drill, password_file: drill.password}}
`, l.ProxyAddress(lab.ProxyPort))
	}})
	c.sql(lab.DB1, `create role drill login password '`+appPassword+`' in role failoverd_probe`)
	c.awaitState(model.Protected)
	c.drctl("drill", "run", "held", "--yes").expect(exitFailed, "through the proxy at", "fails already", "drill.password")

	for _, server := range c.Of(lab.Server) {
		file := filepath.Join(c.NodeDir(server.Name), "drill.password")
		must.Do(t, os.WriteFile(file, []byte(appPassword+"\n"), 0o600), c.HandOver(file))
	}
	run := c.drill("held", exitDone)
	seen := run.Drill.Measured
	equal(t, "outages and lost writes", [2]int{len(seen.Outages), seen.Lost}, [2]int{0, 0})
	equal(t, "a pause, which is the RTO", seen.Pause > 0 && seen.RTO == seen.Pause, true)
	equal(t, "the epoch after two moves", c.service().Epoch, 3)
	t.Log(c.drctl("run", "show", fmt.Sprint(run.ID)).expect(exitDone, "longest pause").stdout)
}
