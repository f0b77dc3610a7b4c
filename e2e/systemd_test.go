//go:build e2e

package e2e

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// startAsUnit starts a member as a unit of Type=notify would, and returns once it is ready.
func (c cluster) startAsUnit(m lab.Member) {
	c.t.Helper()
	socket := filepath.Join(c.Dir, "notify")
	manager, err := net.ListenPacket("unixgram", socket)
	must.Do(c.t, err)
	defer func() { must.Do(c.t, manager.Close(), os.Remove(socket)) }()
	must.Do(c.t, c.HandOver(socket), manager.SetDeadline(time.Now().Add(patience)),
		c.StartProgram(m, "env", "NOTIFY_SOCKET="+socket, filepath.Join(c.Dir, "bin", "failoverd"), string(m.Kind), "--dir", c.NodeDir(m.Name)))
	message := make([]byte, 100)
	length, _, err := manager.ReadFrom(message)
	must.Do(c.t, err)
	equal(c.t, "what "+string(m.Name)+" tells systemd", string(message[:length]), "READY=1")
}

// make test-systemd does this and more under a real systemd.
func TestUnitsAreReadyAloneAndPostgresOutlivesItsAgent(t *testing.T) {
	t.Parallel()
	c := create(t, lab.Options{Lease: 30 * time.Second})
	c.startAsUnit(lab.DB1)
	c.startAsUnit(lab.S1)
	must.Do(t, c.Boot(t.Context()))
	c.sql(lab.DB1, "create table inherited (socket text); copy inherited from program 'echo ${NOTIFY_SOCKET:-none}'")
	equal(t, "the socket that PostgreSQL has", c.sql(lab.DB1, "select socket from inherited"), "none")

	const started = "select pg_postmaster_start_time()"
	before := c.sql(lab.DB1, started)
	must.Do(t, c.Kill(lab.DB1.Part(lab.Agent)))
	c.startAsUnit(lab.DB1)
	c.awaitState(model.Protected)
	equal(t, "the start of PostgreSQL", c.sql(lab.DB1, started), before)

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if said, err := c.RunDaemon(ctx, lab.DB1, "", "stop-postgres", "--dir", c.NodeDir(lab.DB1.Name)); err == nil || !strings.Contains(said, "an agent is running") {
		t.Errorf("beside an agent, stop-postgres gave %v: %s", err, said)
	}
	equal(t, "the start of PostgreSQL", c.sql(lab.DB1, started), before)

	must.Do(t, c.Kill(lab.DB2.Part(lab.Agent)))
	for range 2 {
		said, err := c.RunDaemon(ctx, lab.DB2, "", "stop-postgres", "--dir", c.NodeDir(lab.DB2.Name))
		must.Do(t, err)
		equal(t, "what stop-postgres says", said, "")
	}
	equal(t, "PostgreSQL runs", c.Running(lab.DB2.Part(lab.Postgres)), false)
	control, err := c.RunPostgresTool(ctx, lab.DB2, "pg_controldata", c.DataDir(lab.DB2))
	must.Do(t, err)
	equal(t, "it stopped cleanly", strings.Contains(control, "shut down in recovery"), true)
}
