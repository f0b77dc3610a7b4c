package reconcile

import (
	"context"
	"errors"
	"fmt"

	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
)

// ErrForeign marks a data directory that holds some other database.
var ErrForeign = errors.New("the agent leaves it alone")

// ReplacedHistory is why data is set aside after a restore.
const ReplacedHistory = "a restore has replaced its history"

func (r *Reconciler) dataDir(p Pass) string { return p.Database.Nodes[r.Name].DataDir }

func (r *Reconciler) stayStopped(ctx context.Context, p Pass, format string, args ...any) error {
	if p.Guarded != nil {
		if err := r.Lease.StopAll(ctx, p.Assignment); err != nil {
			return err
		}
	}
	control, err := r.Inspect(ctx, p)
	if err != nil {
		return err
	}
	p.Found.Position.Timeline, p.Found.Shutdown = control.Timeline, control.Shutdown
	return p.Is(model.PhaseStopped, format, args...)
}

// Inspect looks at a data directory that has no guard. If that holds the
// service's database, it is stopped and latched afterwards.
func (r *Reconciler) Inspect(ctx context.Context, p Pass) (control postgres.Control, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*CallTimeout)
	defer cancel()
	if p.Found.Empty, err = r.Instance.Examine(p.Service); err != nil || p.Found.Empty {
		return control, err
	}
	if control, err = r.Instance.Control(ctx); err != nil {
		return control, err
	}
	p.Found.SystemID = control.SystemID
	if p.SystemID == "" {
		return control, nil
	}
	if control.SystemID != p.SystemID {
		return control, fmt.Errorf("%s holds the database %s, but that of %s is %s: %w",
			r.dataDir(p), control.SystemID, p.Service, p.SystemID, ErrForeign)
	}
	if strays, err := r.Instance.HasStrays(); err != nil {
		return control, err
	} else if !strays {
		return control, r.Instance.SetLatch()
	}
	if err := r.Lease.StopAll(ctx, p.Assignment); err != nil {
		return control, err
	}
	return r.Instance.Control(ctx)
}

// TakeRestored puts the copy that was restored for this epoch in place of a
// holder's data, which it keeps. Every step can be repeated after a crash.
func (r *Reconciler) TakeRestored(ctx context.Context, p Pass) error {
	if !p.Restored || !r.Instance.HasRestored(ctx, p.Lineage.Current()) {
		return nil
	}
	r.AllowStart()
	if err := r.Lease.StopAll(ctx, p.Assignment); err != nil {
		return err
	}
	return r.Instance.UseRestored(ctx, p.Lineage.Current())
}

// prepare readies a stopped instance for a start, unless it was started too lately to try again.
func (r *Reconciler) prepare(ctx context.Context, p Pass) error {
	if r.started != 0 && r.Clock.Now().Sub(r.started) < RestartPause {
		return errors.New("PostgreSQL stopped" + r.Instance.LastWords())
	}
	return r.Instance.Prepare(ctx, p.Assignment)
}

func (r *Reconciler) start(ctx context.Context, grant guard.Grant, withoutCommands bool) error {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	r.started = r.Clock.Now()
	return r.Instance.Start(ctx, grant, withoutCommands)
}
