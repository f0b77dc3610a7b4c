package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const (
	gaveUpFormat = 1
	// cleanStop is how long a surrender lets PostgreSQL send the standbys the
	// rest of its log.
	cleanStop = 2 * time.Second
)

// surrender gives up a revoked epoch for good. Success is a proof: the renewals
// have stopped, every process is gone, and a restart will not take the epoch up again.
func (t *tenure) surrender(ctx context.Context, epoch fencing.Epoch) error {
	t.gate.Lock()
	defer t.gate.Unlock()
	a := t.assignments.Get()
	if t.standing.Get().gaveUp >= epoch {
		return nil
	}
	if a.Epoch > epoch {
		return model.Errorf(model.CodeConflict, "%s is in epoch %d, past %d", a.Service, a.Epoch, epoch)
	}
	t.standing.Update(func(s *standing) bool { s.abandoned = max(s.abandoned, epoch); return true })
	defer t.wake()

	// After a drain, only a standby that does not answer can be keeping it up.
	if a.Draining == 0 {
		cleanCtx, cancel := context.WithTimeout(ctx, cleanStop)
		_ = t.guard.Stop(cleanCtx, guard.Fast)
		cancel()
	}
	if err := t.stopAll(ctx, a); err != nil {
		return err
	}
	t.setStopped(true)
	if err := durable.Save(t.gaveUpFile(), gaveUpFormat, epoch); err != nil {
		return err
	}
	t.standing.Update(func(s *standing) bool { s.gaveUp = epoch; return true })
	t.log.Info("gave up the epoch", "epoch", epoch)
	return nil
}

// stopAll ends at once every process of the service's database on this node,
// guarded or not, and leaves its directory latched. It touches no other database.
func (n *node) stopAll(ctx context.Context, a model.Assignment) error {
	stopCtx, cancel := context.WithTimeout(ctx, 2*time.Second)
	err := n.guard.Stop(stopCtx, guard.Immediate)
	cancel()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ctx, cancel = context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err != nil {
		if err := n.guard.Kill(ctx); err != nil && !errors.Is(err, guard.ErrNotRunning) {
			return fmt.Errorf("cannot end the guard: %w", err)
		}
	}
	spec := a.Database.Nodes[n.name]
	instance := postgres.Instance{DataDir: spec.DataDir}
	strays, err := guard.Strays(spec.DataDir)
	if err != nil {
		return err
	}
	var control postgres.Control
	if instance.BinDir, err = postgres.FindBinDir(spec.BinDir); err == nil {
		control, err = instance.Control(ctx)
	}
	ours := err == nil && control.SystemID == a.SystemID
	if len(strays) > 0 && !ours {
		return fmt.Errorf("PostgreSQL runs in %s outside the guard, and is not known to be the database of %s", spec.DataDir, a.Service)
	}
	if !ours {
		return nil
	}
	if len(strays) > 0 {
		n.log.Warn("stopping PostgreSQL processes that have no guard", "pids", strays)
	}
	// Latched even if a process cannot be ended, and again in case it removed the file as it went.
	return errors.Join(instance.SetLatch(), guard.KillStrays(ctx, spec.DataDir), instance.SetLatch())
}
