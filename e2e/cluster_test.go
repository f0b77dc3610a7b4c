//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/network"
	"github.com/failoverd/failoverd/internal/lab/proc"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

const (
	shortLease = 3 * time.Second
	// patience bounds every wait. It says nothing of speed.
	patience = time.Minute
)

// cluster is a lab whose errors fail a test.
type cluster struct {
	*lab.Lab
	t      testing.TB
	client *api.Client
}

// create makes a lab, in namespaces where it can, and starts nothing.
func create(t testing.TB, options lab.Options) cluster {
	t.Helper()
	options.Failoverd, options.Drctl = cmp.Or(options.Failoverd, failoverd), cmp.Or(options.Drctl, drctl)
	options.Lease = cmp.Or(options.Lease, shortLease)
	options.Namespaces = network.CheckNamespaces() == nil
	l, err := labs.create(options)
	must.Do(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + l.LogTails(30))
		}
		if t.Failed() && os.Getenv("KEEP_LAB") != "" {
			t.Log("the lab's files are kept in", l.Dir)
			must.Do(t, l.Halt())
			return
		}
		must.Do(t, l.Down())
	})
	client, err := l.Client()
	must.Do(t, err)
	t.Cleanup(client.Close)
	return cluster{l, t, client}
}

// start boots a lab for a test, which runs in parallel with others.
func start(t *testing.T, options lab.Options) cluster {
	t.Helper()
	t.Parallel()
	c := create(t, options)
	must.Do(t, c.Boot(t.Context()))
	return c
}

// in hands the cluster to a subtest.
func (c cluster) in(t *testing.T) cluster {
	c.t = t
	return c
}

// long keeps a test out of make test, for make e2e-all to run.
func long(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("skipped: make e2e-all runs this test")
	}
}

func needNamespaces(t *testing.T) {
	t.Helper()
	if err := network.CheckNamespaces(); err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI must run this test: %v", err)
	} else if err != nil {
		t.Skipf("skipped: %v", err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (c cluster) await(what string, check func(context.Context) error) {
	c.t.Helper()
	must.Do(c.t, lab.Await(c.t.Context(), patience, what, check))
}

// awaitService waits for a current status of a service that is as wanted.
func (c cluster) awaitService(name model.ServiceName, what string, wanted func(summary.ServiceStatus) bool) (service summary.ServiceStatus) {
	c.t.Helper()
	c.await(fmt.Sprintf("%s to be %s", name, what), func(ctx context.Context) error {
		status, err := c.client.Status(ctx)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(status.Services, func(s summary.ServiceStatus) bool { return s.Name == name })
		if status.Stale || i < 0 {
			return errors.New("there is no current status of it")
		}
		service = status.Services[i]
		return lab.Unless(wanted(service), fmt.Sprintf("it is %s: %s; refusal %+v; nodes %+v; regions %+v",
			service.State, service.Reason, service.Refusal, service.Nodes, service.Regions))
	})
	return service
}

func (c cluster) awaitState(state model.ServiceState) summary.ServiceStatus {
	c.t.Helper()
	return c.awaitService(lab.Service, string(state), func(s summary.ServiceStatus) bool { return s.State == state })
}

func (c cluster) service() summary.ServiceStatus {
	c.t.Helper()
	return c.awaitService(lab.Service, "known", func(summary.ServiceStatus) bool { return true })
}

// runs lists every run, newest first.
func (c cluster) runs() (runs []summary.Run) {
	c.t.Helper()
	c.await("the list of runs", func(ctx context.Context) (err error) {
		runs, err = c.client.Runs(ctx, "")
		return err
	})
	return runs
}

// awaitSuccess waits until there have been so many runs, and all have succeeded.
func (c cluster) awaitSuccess(count int) {
	c.t.Helper()
	var runs []summary.Run
	c.await("the run to end", func(ctx context.Context) (err error) {
		if runs, err = c.client.Runs(ctx, ""); err != nil {
			return err
		}
		return lab.Unless(len(runs) >= count && runs[0].Status != model.RunRunning, fmt.Sprintf("the runs are %+v", runs))
	})
	if len(runs) != count || slices.ContainsFunc(runs, func(r summary.Run) bool { return r.Status != model.RunSucceeded }) {
		c.t.Fatalf("want %d runs that succeeded, got %+v", count, runs)
	}
}

func (c cluster) killRegion(region model.RegionName) time.Time {
	c.t.Helper()
	fault, err := c.KillRegion(region)
	must.Do(c.t, err)
	return fault
}

// killHosts kills all that runs on the members, and returns when that began.
func (c cluster) killHosts(members ...lab.Member) time.Time {
	c.t.Helper()
	fault := time.Now()
	must.Do(c.t, c.Kill(lab.Parts(members...)...))
	return fault
}

// emptyDataDir leaves a dead node with an empty data directory, as a new disk would.
func (c cluster) emptyDataDir(node lab.Member) {
	c.t.Helper()
	entries, err := os.ReadDir(c.DataDir(node))
	must.Do(c.t, err)
	for _, entry := range entries {
		must.Do(c.t, os.RemoveAll(filepath.Join(c.DataDir(node), entry.Name())))
	}
}

// copyAfresh leaves a dead member's directory as drctl init made it.
func (c cluster) copyAfresh(m lab.Member) {
	c.t.Helper()
	must.Do(c.t, os.RemoveAll(filepath.Join(c.NodeDir(m.Name), "state")))
}

// reclone makes a former primary a standby again, and waits for protection.
func (c cluster) reclone(node lab.Member) {
	c.t.Helper()
	c.killHosts(node)
	c.emptyDataDir(node)
	must.Do(c.t, c.Start(node), c.Settle(c.t.Context()))
}

func (c cluster) sql(node lab.Member, statement string) string {
	c.t.Helper()
	result, err := c.SQL(c.t.Context(), node, statement)
	must.Do(c.t, err)
	return result
}

// backend returns the process of a node whose pid a query gives.
func (c cluster) backend(node lab.Member, query string) proc.Table {
	c.t.Helper()
	pid := c.sql(node, query)
	processes, err := c.Processes(node.Part(lab.Postgres))
	found := processes.Where(func(p proc.Process) bool { return strconv.Itoa(p.PID) == pid })
	must.Do(c.t, err, lab.Unless(len(found) == 1, fmt.Sprintf("%s has no process %q", node.Name, pid)))
	return found
}

// awaitStreaming waits until the nodes stream and the service is protected.
func (c cluster) awaitStreaming(nodes ...lab.Member) {
	c.t.Helper()
	c.awaitService(lab.Service, "protected by all its standbys", func(s summary.ServiceStatus) bool {
		return s.State == model.Protected && !slices.ContainsFunc(nodes, func(m lab.Member) bool {
			return !slices.ContainsFunc(s.Nodes, func(n summary.NodeStatus) bool { return n.Name == m.Name && strings.HasPrefix(n.Detail, "streaming") })
		})
	})
}

// applyEdited changes the lab's topology file for good, as [cluster.editedTopology] does, and applies it.
func (c cluster) applyEdited(pairs ...string) result {
	c.t.Helper()
	content, err := os.ReadFile(c.editedTopology(pairs...))
	must.Do(c.t, err, os.WriteFile(c.TopologyFile(), content, 0o644))
	return c.drctl("apply", "--yes", "-f", c.TopologyFile()).expect(exitDone)
}
