package leaseholder

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
)

// cleanStop is how long a surrender lets PostgreSQL send the standbys the rest of its log.
const cleanStop = 2 * time.Second

// Surrender gives up a revoked epoch for good. Success is a proof: the renewals
// have stopped, every process is gone, and a restart will not take the epoch up again.
func (h *Holder) Surrender(ctx context.Context, epoch fencing.Epoch) error {
	h.gate.Lock()
	defer h.gate.Unlock()
	a := h.world.Assignments.Get()
	if h.epochs.Get().gaveUp >= epoch {
		return nil
	}
	if a.Epoch > epoch {
		return model.Errorf(model.CodeConflict, "%s is in epoch %d, past %d", a.Service, a.Epoch, epoch)
	}
	h.epochs.Update(func(s *epochs) bool { s.abandoned = max(s.abandoned, epoch); return true })
	defer h.world.Wake.Raise()

	// After a drain, only a standby that does not answer can be keeping it up.
	if a.Draining == 0 {
		cleanCtx, cancel := context.WithTimeout(ctx, cleanStop)
		_ = h.world.Guard.Stop(cleanCtx, guard.Fast)
		cancel()
	}
	if err := h.StopAll(ctx, a); err != nil {
		return err
	}
	h.SetStopped(true)
	if err := h.world.Disk.SaveGaveUp(epoch); err != nil {
		return err
	}
	h.epochs.Update(func(s *epochs) bool { s.gaveUp = epoch; return true })
	h.world.Log.Info("gave up the epoch", "epoch", epoch)
	return nil
}

// StopAll ends at once every process of the service's database on this node,
// guarded or not, and leaves its directory latched. It touches no other database.
func (h *Holder) StopAll(ctx context.Context, a model.Assignment) error {
	stopCtx, cancel := context.WithTimeout(ctx, 2*time.Second)
	err := h.world.Guard.Stop(stopCtx, guard.Immediate)
	cancel()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ctx, cancel = context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err != nil {
		if err := h.world.Guard.Kill(ctx); err != nil && !errors.Is(err, guard.ErrNotRunning) {
			return fmt.Errorf("cannot end the guard: %w", err)
		}
	}
	return h.world.EndStrays(ctx, a)
}
