package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/agent/node"
	"github.com/failoverd/failoverd/internal/agent/peers"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// StopPostgres cleanly stops what an agent has left to its guard, once a caretaker has had
// the chance to move the service. A lease that ends first still ends PostgreSQL at once.
func StopPostgres(ctx context.Context, dir nodedir.Dir) error {
	if err := checkRole(dir); err != nil {
		return err
	}
	// An agent may start while a step waits, so each looks for one again.
	for _, step := range []func(context.Context, nodedir.Dir) error{
		hurryCaretaker,
		func(ctx context.Context, dir nodedir.Dir) error { return guardOf(dir).Stop(ctx, guard.Fast) },
	} {
		if state, err := occupy(ctx, dir, 0); errors.Is(err, errAgentRunning) {
			return fmt.Errorf("%w, so its PostgreSQL is left alone; stop the agent first", err)
		} else if err == nil {
			_ = state.Close()
		}
		if err := step(ctx, dir); err != nil {
			return err
		}
	}
	return reportStopped(ctx, dir)
}

func hurryCaretaker(ctx context.Context, dir nodedir.Dir) error {
	waitCtx, cancel := context.WithTimeout(ctx, node.HandoverLimit+reconcile.CallTimeout)
	defer cancel()
	if err := caretakerOf(dir).End(waitCtx, syscall.SIGTERM); err != nil {
		return killCaretaker(ctx, dir)
	}
	return nil
}

// reportStopped tells the servers that a primary whose lease may be suspended has stopped, so that they
// bring the lease back. It runs out at once, and a failover then needs nobody's word.
func reportStopped(ctx context.Context, dir nodedir.Dir) error {
	state, err := occupy(ctx, dir, 0)
	if errors.Is(err, errAgentRunning) || errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer state.Close()
	p := newProcess(dir, slog.Default())
	member, admitted, err := lease.LoadMember(dir.StateDir())
	_, loadErr := p.assignments.Load()
	a := p.assignments.Get()
	if err := errors.Join(err, loadErr); err != nil || !admitted || a.Holder != p.name || (!a.Paused && !a.Terms.Suspended) ||
		a.Ownership.Released || p.guard.Running() {
		return err
	}
	grantor := lease.NewGrantor(dir.StateDir(), member, monotonic.Now, p.log)
	ctx, cancel := context.WithTimeout(ctx, node.HandoverStart)
	defer cancel()
	// Without a clean stop on record, a failover needs consent to a loss.
	instance := postgres.Instance{DataDir: a.Database.Nodes[p.name].DataDir}
	instance.BinDir, _ = pgbin.FindBinDir(a.Database.Nodes[p.name].BinDir)
	control, _ := instance.Control(ctx)
	var calls sync.WaitGroup
	for _, at := range api.Endpoints(a.Servers) {
		calls.Go(func() {
			server := peers.Server(dir, member.Formation, at)
			defer server.Close()
			for !p.tellStopped(ctx, server, grantor, member.Incarnation, control.Shutdown) && watch.Sleep(ctx, 50*time.Millisecond, nil) {
			}
		})
	}
	if calls.Wait(); p.assignments.Get().Terms.Suspended {
		p.log.Warn("PostgreSQL has stopped, but no leader has heard of it: until the agent is back, a failover needs --assume-fenced")
	}
	return nil
}

// tellStopped is true once a server has heard that any next start is under terms with a lease,
// and after a clean stop that the synchronous standby has everything.
func (p *process) tellStopped(
	ctx context.Context, server node.Server, grantor *lease.Grantor, self model.Incarnation, shutdown wal.LSN,
) bool {
	next, err := server.Assignment(ctx, 0)
	if err != nil || next == nil {
		return false
	}
	if _, err := p.assignments.Accept(next.Assignment, grantor); err != nil {
		return false
	}
	a := p.assignments.Get()
	_, err = server.Report(ctx, model.Report{
		Incarnation: self, Epoch: a.Epoch, Terms: a.Terms.Version, Stamp: time.Now(),
		Phase: model.PhaseStopped, Detail: "it was stopped with its agent", Departure: model.NodeStopping, Shutdown: shutdown,
	})
	return err == nil && !a.Terms.Suspended && (shutdown == 0 || a.Sync.Node == "" || a.Sync.Lossless)
}
