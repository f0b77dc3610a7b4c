package instance

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/agent/adopt"
	"github.com/failoverd/failoverd/internal/agent/peers"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
)

// release hands the node back: the primary first, so that the standbys stay
// under their agents for as long as its epoch lasts.
func (d *Database) release(ctx context.Context, r *reconcile.Reconciler, p reconcile.Pass) (handled bool, err error) {
	holder := p.Holder == d.name()
	record, err := loadOwnership(d.Dir, p.Assignment)
	switch {
	case err != nil:
		return true, err
	case p.Guarded == nil && (record.Released >= p.Epoch || (!d.Configured() && postgres.Postmaster(d.DataDir) != 0)):
		return true, d.unmanaged(r, p)
	case !holder && slices.Contains(p.Ownership.Pending, p.Holder):
		if p.Guarded == nil {
			return true, p.Is(model.PhaseWaiting, "waiting for %s to be released", p.Holder)
		}
		return false, nil
	case d.missing != nil:
		return true, d.missing
	}
	if err := cmp.Or(d.check(ctx, p.Assignment), d.learnPassword(ctx, p, &record)); err != nil {
		return true, err
	}
	if p.Guarded != nil {
		instance := d.Instance
		// The archiver gets on only while the reconciler looks after the primary.
		if holder && !d.ownership.prepared(ctx, p, func(ctx context.Context) {
			_ = instance.Checkpoint(ctx)
			if err := d.Archiver.Flush(ctx); err != nil && p.Archiving != nil {
				d.Log.Warn("the backups lack the last WAL before the release", "error", err)
			}
		}) {
			return false, nil
		}
		return true, r.StopGently(ctx, p, "stopping, to be released")
	}
	node := d.adoptable(p.Assignment)
	if control, err := node.Control(ctx); err != nil {
		return true, err
	} else if control.SystemID != p.SystemID {
		return true, fmt.Errorf("%s no longer holds the database %s: %w", node.DataDir, p.SystemID, reconcile.ErrForeign)
	}
	if stopped, err := node.Stop(ctx); !stopped {
		return true, cmp.Or(err, p.Is(model.PhaseStopping, "stopping, to be released"))
	}
	if holder {
		if err := r.Lease.Surrender(ctx, p.Epoch); err != nil {
			return true, err
		}
	}
	return true, d.handBack(ctx, r, p, node, record)
}

// handBack starts a stopped node on its owner's configuration. Once its files
// are restored it is the owner's, even if it does not start.
func (d *Database) handBack(ctx context.Context, r *reconcile.Reconciler, p reconcile.Pass, node adopt.Node, record ownershipRecord) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reconcile.CheckpointTimeout)
	defer cancel()
	release := adopt.Release{Displaced: record.Displaced, Password: record.Password, Slots: map[model.MemberName]string{}}
	for name, layout := range p.Ownership.Layouts {
		if p.Ownership.AsFound && layout.Slot != "" && slices.Contains(p.Nodes, name) {
			release.Slots[name] = layout.Slot
		}
	}
	var leftovers error
	if p.Holder == d.name() {
		leftovers = node.Uninstall(ctx, release)
	}
	overridden, err := node.Restore(release)
	if err != nil {
		return err
	}
	err = node.Start(ctx, overridden)
	if err != nil && p.Holder != d.name() && commandFailed.MatchString(err.Error()) {
		// A clone has its primary's restore_command, which that never ran. The agent had been starting it without.
		if err = node.EditAuto(nil, map[string]string{"restore_command": ""}); err == nil {
			leftovers = fmt.Errorf("its restore_command cannot be run, so it is turned off in %s", node.AutoFile())
			err = node.Start(ctx, overridden)
		}
	}
	d.trouble = errors.Join(leftovers, err)
	record.Released = p.Epoch
	return cmp.Or(d.saveOwnership(record), d.unmanaged(r, p))
}

// learnPassword has the primary choose the password for its standbys, and those ask for it.
func (d *Database) learnPassword(ctx context.Context, p reconcile.Pass, record *ownershipRecord) (err error) {
	switch {
	case p.Ownership.AsFound || record.Password != "":
		return nil
	case p.Holder == d.name():
		record.Password = rand.Text()
	default:
		ctx, cancel := context.WithTimeout(ctx, reconcile.CallTimeout)
		defer cancel()
		peer := peers.Agent(d.Dir, p.Assignment, p.Holder)
		defer peer.Close()
		if record.Password, err = api.Call[string](ctx, peer, api.RouteNodePassword, api.Empty{}); err != nil {
			return fmt.Errorf("cannot learn from the agent of %s how to follow it: %w", p.Holder, err)
		}
	}
	return d.saveOwnership(*record)
}
