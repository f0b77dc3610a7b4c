//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestDamagedStateHealsOrItsCureIsNamed(t *testing.T) {
	long(t)
	c := start(t, lab.Options{})
	w := c.writeEverywhere()
	truncate := func(m lab.Member, file string) {
		c.killHosts(m)
		must.Do(t, os.Truncate(filepath.Join(c.NodeDir(m.Name), "state", file), 20))
	}
	truncate(lab.S3, "member.json")
	truncate(lab.DB2, "assignment.json")
	c.drctl("doctor", "--dir", c.NodeDir(lab.DB2.Name)).expect(exitFailed, "assignment.json is damaged", "start the daemon")
	must.Do(t, c.Start(lab.S3, lab.DB2), c.Settle(t.Context()))
	w.awaitCommit(lab.DB1, time.Now())
	c.awaitState(model.Protected)

	truncate(lab.S1, "raft/raft.db")
	truncate(lab.S2, "raft/raft.db")
	must.Do(t, c.Start(lab.S1, lab.S2))
	const cause = "s1, s2 run but have lost their Raft logs"
	c.await("status to give the cause", func(context.Context) error {
		said := c.drctl("status").stdout
		return lab.Unless(strings.Contains(said, cause) && strings.Contains(said, "on s3, run failoverd recover") && strings.Contains(said, "orders"), said)
	})
	c.drctl("doctor").expect(exitFailed, cause)
	c.killHosts(lab.S3)
	c.drctl("status").expect(exitUnreachable, cause)
}
