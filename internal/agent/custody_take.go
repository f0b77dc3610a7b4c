package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/failoverd/failoverd/internal/agent/adopt"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
)

// take stops the owner's server and prepares its directory. The usual start follows in the same pass.
func (s *supervisor) take(ctx context.Context, p pass) (handled bool, err error) {
	record, err := s.loadCustody(p.Assignment)
	holder := p.Holder == s.name
	switch {
	case err != nil || s.database.missing != nil:
		return true, cmp.Or(err, s.database.missing)
	case record.Failure != "":
		return true, fmt.Errorf("the adoption is undone: %s; mend that, then: drctl release %s; and: drctl adopt %[2]s", record.Failure, p.Service)
	case record.Taken, holder && !s.tenure.holds(p.Assignment):
		return false, nil
	case !holder && !p.Writing:
		return true, p.is(model.PhaseWaiting, "waiting for %s to be adopted", p.Holder)
	}
	node := s.database.adoptable(p.Assignment)
	if control, err := node.Control(ctx); err != nil {
		return true, err
	} else if control.SystemID != p.SystemID {
		return true, fmt.Errorf("%s no longer holds the database %s: %w", node.DataDir, p.SystemID, errForeign)
	} else if holder && node.Demoted(control) {
		return true, fmt.Errorf("%s has become a standby since it was surveyed: %w", node.DataDir, errForeign)
	}
	gated := func(action func() error) error { return action() }
	if holder {
		s.tenure.setFit(p.Epoch)
		gated = func(action func() error) error {
			return s.tenure.withLease(p.Assignment, func(guard.Grant) error { return action() })
		}
	}
	// All that can fail or be slow comes before the stop.
	if err := cmp.Or(gated(func() error { return nil }), s.database.check(ctx, p.Assignment)); err != nil {
		return true, err
	}
	node = s.database.adoptable(p.Assignment)
	if holder && node.IsCopy() {
		_ = p.is(model.PhaseStopping, "readying the restored copy")
		if stopped, err := node.Stop(ctx); !stopped {
			return true, err
		}
		s.publish(p)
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
		if err := s.saveCustody(record); err != nil {
			return true, err
		}
	}
	node.Environment = record.Environment
	_ = p.is(model.PhaseStopping, "stopping, to be adopted")
	if !s.custody.prepared(ctx, p, func(ctx context.Context) { _ = node.AsOwner().Checkpoint(ctx) }) {
		return true, nil
	}
	if stopped, err := node.Stop(ctx); !stopped {
		return true, err
	}

	// The cluster's changes must not interrupt what runs in single-user mode.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkpointTimeout)
	defer cancel()
	failure := gated(func() error { return node.Take(ctx, record.Displaced, holder) })
	if errors.Is(failure, errNoLease) {
		return true, failure
	} else if failure != nil {
		node.Settings.Parameters, node.Settings.HBA = nil, nil // They may be the cause.
		overridden, err := node.Restore(adopt.Release{Displaced: record.Displaced})
		if err == nil {
			err = gated(func() error { return node.Start(ctx, overridden) })
		}
		record.Failure = errors.Join(failure, err).Error()
		return true, errors.Join(failure, err, s.saveCustody(record))
	}
	record.Taken, s.mayStart = true, true
	err = s.saveCustody(record)
	return err != nil, err
}

// admitToRestored gives the agent its role in a restored copy, which may be from before the adoption.
func (s *supervisor) admitToRestored(ctx context.Context, p pass) error {
	if err := s.takeRestored(ctx, p); err != nil {
		return err
	}
	control, err := s.inspect(ctx, p)
	if err != nil || control.Timeline != p.Lineage.Current() {
		return nil //nolint:nilerr // The usual start reports it.
	}
	if err := s.database.check(ctx, p.Assignment); err != nil {
		return err
	}
	s.tenure.setFit(p.Epoch)
	return s.tenure.withLease(p.Assignment, func(guard.Grant) error {
		return errors.Join(s.database.adoptable(p.Assignment).Take(ctx, nil, true), s.database.SetLatch())
	})
}
