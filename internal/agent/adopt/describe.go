package adopt

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
)

// describe lists what an adoption changes on the node.
func (s *survey) describe(ctx context.Context) error {
	if s.found.Primary {
		s.change(model.ChangeRestart, "once, by a fast shutdown; writes stop meanwhile")
		s.change(model.ChangeRole, "grant to %s, for pg_rewind: %s", model.ReplicatorRole, admin.RewindRights)
	} else {
		s.change(model.ChangeRestart, "once, by a fast shutdown, after the primary")
		s.change(model.ChangeSetting, "primary_conninfo and primary_slot_name: follow the primary as %s, through %s",
			postgres.LoginRole(model.Identity{Role: model.RoleAgent, Name: s.Settings.Node}), model.SlotName(s.Settings.Node))
	}
	ours := s.Parameters(s.Settings)
	for _, name := range postgres.Replication {
		if _, set := ours[name]; !set && s.own[name] != "" && !strings.HasPrefix(name, "primary_") {
			ours[name] = ""
		}
	}
	if s.Waits {
		ours["synchronous_commit"] = postgres.WaitingCommit(ours["synchronous_commit"])
		delete(ours, "synchronous_standby_names")
		s.change(model.ChangeSetting, "synchronous_standby_names: the standby that the cluster chooses, once one streams")
	}
	for _, name := range slices.Sorted(maps.Keys(ours)) {
		if was, set := s.own[name]; !set && ours[name] != "" {
			s.change(model.ChangeSetting, "%s = '%s'", name, ours[name])
		} else if was != ours[name] {
			s.change(model.ChangeSetting, "%s = '%s' (was '%s')", name, ours[name], was)
		}
	}

	s.change(model.ChangeFile, "add one include_if_exists line to %s", s.MainFile())
	displaced, err := s.Displaced()
	if len(displaced) > 0 {
		s.change(model.ChangeFile, "take %s out of %s, until a release",
			strings.Join(slices.Sorted(maps.Keys(displaced)), ", "), s.AutoFile())
	}
	s.change(model.ChangeFile, "write failoverd.conf and failoverd_* in %s, "+
		"and keep standby.signal there so that a start by hand is read-only", s.DataDir)
	s.change(model.ChangeFile, "leave %s and %s as they are; their lines follow those for failoverd's roles and the topology's",
		s.Layout.HBAFile, s.Layout.IdentFile)
	for _, slot := range s.Slots {
		s.change(model.ChangeSlot, "create %s", slot)
	}
	s.notices(ctx)
	return err
}

// notices are what people and clients may be surprised by.
func (s *survey) notices(ctx context.Context) {
	if !postgres.IsOn(s.own["ssl"]) {
		s.change(model.ChangeNotice, "TLS is turned on for failoverd's own traffic; "+
			"with it or without, each client meets the rule that it meets now")
	}
	if s.SyncsSlots(s.Settings) && s.found.Primary {
		s.change(model.ChangeSetting, "%s: also the new slot of each standby that streams", postgres.AwaitedSlots)
	} else if s.SyncsSlots(s.Settings) {
		s.change(model.ChangeSetting, "sync_replication_slots and hot_standby_feedback = 'on', for copies of the logical slots")
	}
	if s.Layout.LogFile != s.AgentLog && !postgres.IsOn(s.own["logging_collector"]) {
		s.change(model.ChangeNotice, "the server's log goes to %s", s.AgentLog)
	}
	if !s.found.Primary || s.found.Copy {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if session, err := admin.Connect(ctx, s.AsOwner()); err == nil {
		session.Close()
	} else {
		s.change(model.ChangeNotice, "the agent cannot log in as %s, and need not; "+
			"run CHECKPOINT yourself just before, for a shorter restart",
			postgres.Superuser)
	}
}
