//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// awaitSaid repeats a command until it says a phrase.
func (c cluster) awaitSaid(phrase string, args ...string) (r result) {
	c.t.Helper()
	c.await(fmt.Sprintf("drctl %s to say %q", args[0], phrase), func(context.Context) error {
		r = c.drctl(args...)
		return lab.Unless(strings.Contains(r.stdout, phrase), r.stdout+r.stderr)
	})
	return r
}

var printedCommand = regexp.MustCompile(`drctl((?: [\w./-]+(?::\w+)*)+)`)

// printed returns the arguments of the first command that a result prints after a phrase, and --yes.
func (r result) printed(phrase string) []string {
	r.t.Helper()
	_, rest, _ := strings.Cut(r.stdout+r.stderr, phrase)
	command := printedCommand.FindStringSubmatch(rest)
	must.Do(r.t, lab.Unless(command != nil, fmt.Sprintf("no command follows %q in:\n%s%s", phrase, r.stdout, r.stderr)))
	return append(strings.Fields(command[1]), "--yes")
}

// follow runs the first command that a result prints after a phrase.
func (c cluster) follow(r result, phrase string) result {
	c.t.Helper()
	return c.drctl(r.printed(phrase)...)
}

// goAhead wants a command to be refused, and runs the one that the refusal offers.
func (c cluster) goAhead(args ...string) result {
	c.t.Helper()
	return c.follow(c.drctl(append(args, "--yes")...).expect(exitRefused), "to go ahead")
}

// cures runs the command that follows a complaint, and waits for the complaint to end.
func (c cluster) cures(complaint string, args ...string) {
	c.t.Helper()
	c.follow(c.awaitSaid(complaint, args...), complaint).expect(exitDone)
	c.await(fmt.Sprintf("the end of %q", complaint), func(context.Context) error {
		said := c.drctl(args...).stdout
		return lab.Unless(said != "" && !strings.Contains(said, complaint), said)
	})
}

func TestCommandsThatStatusAndReadinessPrintCureWhatTheyName(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Backups: true, Drills: true, Edit: func(_ *lab.Lab, topology string) string {
		return quickDNS(topology) + "      verify: {schedule: \"off\"}\n"
	}})
	c.awaitBackups(1)

	for _, pause := range [][]string{{"pause", "orders", "--yes"}, {"pause", "--yes"}} {
		c.drctl(pause...).expect(exitDone)
		c.cures("nothing would start a failover", "readiness")
	}
	c.drctl("pause", "--yes").expect(exitDone)
	c.cures("paused for every service", "status")
	c.cures("no backup has been tested", "readiness")
	c.follow(c.drctl("readiness"), "it has never had a drill").expect(exitDone, "quarterly")

	c.awaitState(model.Protected)
	c.drctl("drill", "run", "quarterly", "--yes", "--detach").expect(exitDone)
	c.follow(c.awaitSaid("a drill is under way", "status"), "a drill is under way").expect(exitDone, "drill quarterly")
	c.drctl("run", "abort", "1", "--yes")
	c.awaitRunEnd(1)
	c.awaitState(model.Protected)
	c.cures("ended as aborted", "readiness")

	c.applyEdited("max_connections: 50", "max_connections: 60")
	c.awaitWarning("db2: these parameters wait for")
	c.cures("db1: these parameters wait for", "status")

	c.awaitState(model.Protected)
	c.drctl("pause", "orders", "--yes").expect(exitDone)
	_, err := c.RunPostgresTool(t.Context(), lab.DB1, "pg_ctl", "stop", "-D", c.DataDir(lab.DB1))
	must.Do(t, err)
	c.cures("stopped during the pause", "status")
	c.drctl("resume", "orders", "--yes").expect(exitDone)

	c.applyEdited("mode: "+string(model.Automatic), "mode: "+string(model.Manual))
	c.awaitState(model.Protected)
	must.Do(t, c.Terminate(lab.DB1))
	c.follow(c.awaitSaid("start the agent, or run", "status"), "start the agent, or run").expect(exitDone)
	equal(t, "the primary", c.service().Primary.Node, lab.DB2.Name)
}
