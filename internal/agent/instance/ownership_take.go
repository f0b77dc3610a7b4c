package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/failoverd/failoverd/internal/agent/adopt"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
)

// take stops the owner's server and prepares its directory. The usual start follows in the same pass.
func (d *Database) take(ctx context.Context, r *reconcile.Reconciler, p reconcile.Pass) (handled bool, err error) {
	record, err := loadOwnership(d.Dir, p.Assignment)
	holder := p.Holder == d.name()
	switch {
	case err != nil || d.missing != nil:
		return true, cmp.Or(err, d.missing)
	case record.Failure != "":
		return true, fmt.Errorf("the adoption is undone: %s; mend that, then: drctl release %s; and: drctl adopt %[2]s",
			record.Failure, p.Service)
	case record.Taken, holder && !r.Lease.Holds(p.Assignment):
		return false, nil
	case !holder && !p.Writing:
		return true, p.Is(model.PhaseWaiting, "waiting for %s to be adopted", p.Holder)
	}
	node := d.adoptable(p.Assignment)
	if control, err := node.Control(ctx); err != nil {
		return true, err
	} else if control.SystemID != p.SystemID {
		return true, fmt.Errorf("%s no longer holds the database %s: %w", node.DataDir, p.SystemID, reconcile.ErrForeign)
	} else if holder && node.Demoted(control) {
		return true, fmt.Errorf("%s has become a standby since it was surveyed: %w", node.DataDir, reconcile.ErrForeign)
	}
	gated := func(action func() error) error { return action() }
	if holder {
		r.Lease.SetFit(p.Epoch)
		gated = func(action func() error) error {
			return r.Lease.WithLease(p.Assignment, func(guard.Grant) error { return action() })
		}
	}
	// All that can fail or be slow comes before the stop.
	if err := cmp.Or(gated(func() error { return nil }), d.check(ctx, p.Assignment)); err != nil {
		return true, err
	}
	node = d.adoptable(p.Assignment)
	if holder && node.IsCopy() {
		_ = p.Is(model.PhaseStopping, "readying the restored copy")
		if stopped, err := node.Stop(ctx); !stopped {
			return true, err
		}
		r.Publish(p)
		if err := node.Open(context.WithoutCancel(ctx)); err != nil {
			return true, err
		}
	}
	if record.Displaced == nil {
		if postgres.Postmaster(node.DataDir) != 0 {
			record.Environment = node.RunningEnvironment()
		}
		if record.Displaced, err = node.Displaced(); err != nil {
			return true, err
		}
		if err := d.saveOwnership(record); err != nil {
			return true, err
		}
	}
	node.Environment = record.Environment
	_ = p.Is(model.PhaseStopping, "stopping, to be adopted")
	if !d.ownership.prepared(ctx, p, func(ctx context.Context) { _ = node.AsOwner().Checkpoint(ctx) }) {
		return true, nil
	}
	if stopped, err := node.Stop(ctx); !stopped {
		return true, err
	}

	// The cluster's changes must not interrupt what runs in single-user mode.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reconcile.CheckpointTimeout)
	defer cancel()
	failure := gated(func() error { return node.Take(ctx, record.Displaced, holder) })
	if errors.Is(failure, leaseholder.ErrNoLease) {
		return true, failure
	} else if failure != nil {
		node.Settings.Parameters, node.Settings.HBA = nil, nil // They may be the cause.
		overridden, err := node.Restore(adopt.Release{Displaced: record.Displaced})
		if err == nil {
			err = gated(func() error { return node.Start(ctx, overridden) })
		}
		record.Failure = errors.Join(failure, err).Error()
		return true, errors.Join(failure, err, d.saveOwnership(record))
	}
	record.Taken = true
	r.AllowStart()
	err = d.saveOwnership(record)
	return err != nil, err
}

// admitToRestored gives the agent its role in a restored copy, which may be from before the adoption.
func (d *Database) admitToRestored(ctx context.Context, r *reconcile.Reconciler, p reconcile.Pass) error {
	if err := r.TakeRestored(ctx, p); err != nil {
		return err
	}
	control, err := r.Inspect(ctx, p)
	if err != nil || control.Timeline != p.Lineage.Current() {
		return nil //nolint:nilerr // The usual start reports it.
	}
	if err := d.check(ctx, p.Assignment); err != nil {
		return err
	}
	r.Lease.SetFit(p.Epoch)
	return r.Lease.WithLease(p.Assignment, func(guard.Grant) error {
		return errors.Join(d.adoptable(p.Assignment).Take(ctx, nil, true), d.SetLatch())
	})
}
