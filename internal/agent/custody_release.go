package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/agent/adopt"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
)

// release hands the node back: the primary first, so that the standbys stay
// under their agents for as long as its epoch lasts.
func (s *supervisor) release(ctx context.Context, p pass) (handled bool, err error) {
	d, holder := &s.database, p.Holder == s.name
	record, err := s.loadCustody(p.Assignment)
	switch {
	case err != nil:
		return true, err
	case p.guarded == nil && (record.Released >= p.Epoch || (!d.Configured() && postgres.Postmaster(d.DataDir) != 0)):
		return true, s.unmanaged(p)
	case !holder && slices.Contains(p.Ownership.Pending, p.Holder):
		if p.guarded == nil {
			return true, p.is(model.PhaseWaiting, "waiting for %s to be released", p.Holder)
		}
		return false, nil
	case d.missing != nil:
		return true, d.missing
	}
	if err := cmp.Or(d.check(ctx, p.Assignment), s.learnPassword(ctx, p, &record)); err != nil {
		return true, err
	}
	if p.guarded != nil {
		instance := d.Instance
		// The archiver gets on only while the supervisor tends the primary.
		if holder && !s.custody.prepared(ctx, p, func(ctx context.Context) {
			_ = instance.Checkpoint(ctx)
			if err := s.archiver.Flush(ctx); err != nil && p.Archiving != nil {
				s.log.Warn("the backups lack the last WAL before the release", "error", err)
			}
		}) {
			return false, nil
		}
		return true, s.stopGently(ctx, p, "stopping, to be released")
	}
	s.stopping = false
	node := d.adoptable(p.Assignment)
	if control, err := node.Control(ctx); err != nil {
		return true, err
	} else if control.SystemID != p.SystemID {
		return true, fmt.Errorf("%s no longer holds the database %s: %w", node.DataDir, p.SystemID, errForeign)
	}
	if stopped, err := node.Stop(ctx); !stopped {
		return true, cmp.Or(err, p.is(model.PhaseStopping, "stopping, to be released"))
	}
	if holder {
		if err := s.tenure.surrender(ctx, p.Epoch); err != nil {
			return true, err
		}
	}
	return true, s.handBack(ctx, p, node, record)
}

// handBack starts a stopped node on its owner's configuration. Once its files
// are restored it is the owner's, even if it does not start.
func (s *supervisor) handBack(ctx context.Context, p pass, node adopt.Node, record custodyRecord) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkpointTimeout)
	defer cancel()
	release := adopt.Release{Displaced: record.Displaced, Password: record.Password, Slots: map[model.MemberName]string{}}
	for name, layout := range p.Ownership.Layouts {
		if p.Ownership.AsFound && layout.Slot != "" && slices.Contains(p.Nodes, name) {
			release.Slots[name] = layout.Slot
		}
	}
	var leftovers error
	if p.Holder == s.name {
		leftovers = node.Uninstall(ctx, release)
	}
	overridden, err := node.Restore(release)
	if err != nil {
		return err
	}
	err = node.Start(ctx, overridden)
	if err != nil && p.Holder != s.name && strings.Contains(err.Error(), "could not restore file") {
		// A clone has its primary's restore_command, which that never ran. The agent had been starting it without.
		if err = node.EditAuto(nil, map[string]string{"restore_command": ""}); err == nil {
			leftovers = fmt.Errorf("its restore_command cannot be run, so it is turned off in %s", node.AutoFile())
			err = node.Start(ctx, overridden)
		}
	}
	s.database.trouble = errors.Join(leftovers, err)
	record.Released = p.Epoch
	return cmp.Or(s.saveCustody(record), s.unmanaged(p))
}

// learnPassword has the primary choose the password for its standbys, and those ask for it.
func (s *supervisor) learnPassword(ctx context.Context, p pass, record *custodyRecord) (err error) {
	switch {
	case p.Ownership.AsFound || record.Password != "":
		return nil
	case p.Holder == s.name:
		record.Password = rand.Text()
	default:
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		peer := api.NewPeer(s.dir.Credentials, model.Identity{Role: model.RoleAgent, Name: p.Holder}, p.Database.Nodes[p.Holder].Address, nil)
		defer peer.Close()
		if record.Password, err = api.Call[string](ctx, peer, api.RouteNodePassword, api.Empty{}); err != nil {
			return fmt.Errorf("cannot learn from the agent of %s how to follow it: %w", p.Holder, err)
		}
	}
	return s.saveCustody(*record)
}
