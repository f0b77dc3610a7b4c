package commands

import (
	"slices"
	"testing"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

var hookFencer = model.Fencer{Driver: model.FencerCommand, Run: "off"}

func withFencers(t *testing.T, intent state.Intent) *story {
	next, start := topology(), startRun(1)
	orders := next.Services["orders"]
	orders.Fencers, start.Run.Intent = []model.Fencer{hookFencer, hookFencer}, intent
	next.Services["orders"] = orders
	return newStory(t, append(setUp(), SetTopology{IfVersion: 1, Topology: next}, start)...)
}

var assumed = state.Intent{Overrides: []string{model.RuleFencers}}

func TestPromotionNeedsTheLeaseAndEveryFencer(t *testing.T) {
	s := withFencers(t, state.Intent{Automatic: true})
	s.refuses(AnnounceFencer{1, 0, "start it"}, "is not revoked")
	s.do(Revoke{1}, AnnounceFencer{1, 0, "start it"}, ConfirmFencer{1, 0, "off"}, ConfirmFencer{1, 1, "off"})
	s.refuses(promote(1, 1, db2), "is not fenced")

	s = withFencers(t, state.Intent{Automatic: true, Overrides: []string{model.RuleFencers}})
	s.do(Revoke{1}, fence(1, "s2", "s3", "db2"), ConfirmFencer{1, 0, "off"})
	s.refuses(promote(1, 1, db2), "fencers[1] (command) has not confirmed")
	s.do(ConfirmFencer{1, 1, "off"}, promote(1, 1, db2))
	s.refuses(AnnounceFencer{1, 0, "late"}, "is in epoch 2")
}

func TestSurrenderNeedsNoFencer(t *testing.T) {
	s := withFencers(t, state.Intent{Automatic: true})
	s.do(Revoke{1}, Fence{"orders", fencing.Proof{Epoch: 1, Surrendered: true}}, promote(1, 1, db2))
	s.holds("db2", 2, 2)
}

func TestAPersonsWordStandsInForFencersButNotForTheLease(t *testing.T) {
	s, second := withFencers(t, state.Intent{Automatic: true}), startRun(1)
	second.Run.Intent = state.Intent{}
	s.do(Revoke{1}, RecordStep{1, "fence", runbooks.Progress{Status: runbooks.Running}})
	s.refuses(second, "already")
	second.Run.Intent = assumed
	s.do(second)
	s.refuses(promote(2, 1, db2), "is not fenced")
	s.do(fence(1, "s2", "s3", "db2"), promote(2, 1, db2))
	if !slices.ContainsFunc(s.Events, func(e *model.Event) bool {
		return e.Message == "no fencer is asked: server:s1 gave their word, with --assume-fenced, that db1 in a takes no more writes"
	}) {
		t.Errorf("it is not recorded: %+v", s.Events)
	}
}

func TestAConfirmationDoesNotOutliveItsAttempt(t *testing.T) {
	s := withFencers(t, state.Intent{Automatic: true})
	s.do(Revoke{1}, fence(1, "s2", "s3", "db2"), ConfirmFencer{1, 0, "off"}, ConfirmFencer{1, 1, "off"},
		RecordStep{1, "fence", runbooks.Progress{Status: runbooks.Done}}, EndRun{1, model.RunFailed, "no target"}, RetryRun{1})
	s.refuses(promote(1, 1, db2), "has not confirmed")
	if run, _ := s.Run(1); run.Steps["fence"].Status == runbooks.Done {
		t.Error("the retry would not fence again")
	}
	s.do(ConfirmFencer{1, 0, "off"}, ConfirmFencer{1, 1, "off"}, EndRun{1, model.RunFailed, "no target"}, startRun(1))
	s.refuses(promote(2, 1, db2), "has not confirmed")
}

func managedTopology(driver model.DatabaseDriver, fencers ...model.Fencer) model.Topology {
	next := topology()
	next.Services["ledger"] = model.Service{Home: "a", Fencers: fencers, Managed: &model.Managed{
		Driver: driver, Tests: new(model.ManagedTests),
		Members: map[model.RegionName]model.ManagedMember{"a": {ID: "one"}, "b": {ID: "two"}, "c": {ID: "three"}},
	}}
	return next
}

// moving starts a run of the managed service, revokes and fences its epoch, and returns the grant.
func (s *story) moving(intent state.Intent, to model.RegionName) Grant {
	s.t.Helper()
	service := s.Service("ledger")
	if run, active := s.ActiveRun("ledger"); active {
		s.do(EndRun{run.ID, model.RunFailed, "given up"})
	}
	s.do(StartRun{
		Run: state.Run{
			Service: "ledger", Epoch: service.Epoch, Runbook: runbooks.Failover(), Intent: intent,
			From: model.Placement{Region: service.Managed.Primary.Region},
		},
	})
	run, _ := s.ActiveRun("ledger")
	s.do(Revoke{run.ID}, Fence{"ledger", fencing.Proof{Epoch: service.Epoch}})
	return Grant{Service: "ledger", Epoch: service.Epoch, Run: run.ID, To: model.Placement{Region: to}}
}

func TestManagedDatabaseNeedsAFencerThatProves(t *testing.T) {
	s := newStory(t, SetTopology{Topology: managedTopology(model.DriverRDS, model.Fencer{Driver: model.FencerSecurityGroup})})
	grant := s.moving(state.Intent{}, "b")
	s.do(ConfirmFencer{1, 0, "empty"})
	s.refuses(grant, "no fencer of ledger can show")
	s.refuses(s.moving(state.Intent{Kind: state.Switchover}, "b"), "RDS has no switchover")
	s.do(s.moving(assumed, "b"))
}

func TestRDSPromotionIsOfOneReplicaAndForGood(t *testing.T) {
	s := newStory(t, SetTopology{Topology: managedTopology(model.DriverRDS)})
	s.do(s.moving(assumed, "b"))
	s.refuses(s.moving(assumed, "c"), "may have been promoted already")
	s.do(EndRun{2, model.RunFailed, ""}, Grant{Service: "ledger", Epoch: 2, To: model.Placement{Region: "a"}})
	if got := s.Service("ledger"); got.Writing || got.Managed.Primary.ID != "one" {
		t.Fatalf("a rollback has confirmed the promotion: %+v", got)
	}
	next := managedTopology(model.DriverRDS)
	next.Services["ledger"].Managed.Members["b"] = model.ManagedMember{ID: "other"}
	s.refuses(SetTopology{IfVersion: 1, Topology: next}, "cannot be removed or replaced")
	s.do(s.moving(assumed, "b"), ManagedWrite{"ledger", 4})
	s.refuses(s.moving(assumed, "a"), "has no replica in a")
	s.refuses(s.moving(assumed, "c"), "has no replica in c")

	next = managedTopology(model.DriverRDS)
	next.Services["ledger"].Managed.Members["a"] = model.ManagedMember{ID: "new"}
	s.do(EndRun{5, model.RunFailed, ""}, SetTopology{IfVersion: 1, Topology: next})
	s.do(s.moving(assumed, "a"))
}

func TestOnlyAnAuroraSwitchoverCanGoBack(t *testing.T) {
	switchover := state.Intent{Kind: state.Switchover}
	s := newStory(t, SetTopology{Topology: managedTopology(model.DriverAurora)})
	s.do(s.moving(switchover, "b"))
	s.do(s.moving(switchover, "a"), ManagedWrite{"ledger", 3})
	s.refuses(s.moving(state.Intent{}, "b"), "no fencer of ledger can show")
	s.do(s.moving(assumed, "b"))
	s.refuses(s.moving(switchover, "a"), "may have been promoted already")
}

func TestScratchCopyIsPlannedOnceAndOutlivesItsService(t *testing.T) {
	s := newStory(t, SetTopology{Topology: managedTopology(model.DriverRDS)},
		StartJob{Job: model.Job{Service: "ledger", JobRequest: model.JobRequest{Kind: model.JobTest}}},
		PlanScratch{state.Scratch{Job: 1, Service: "ledger", Token: "first"}}, PlanScratch{state.Scratch{Job: 1, Service: "ledger", Token: "second"}})
	s.refuses(ClearScratch{Job: 1}, "is under way")
	s.do(SetTopology{IfVersion: 1, Topology: topology()}, EndJob{Job: 1, Cancelled: true}, ClearScratch{Job: 1})
	if scratch, _ := s.Scratch(1); scratch.Name() != "failoverd-test-1-first" || scratch.Deleted.IsZero() {
		t.Fatalf("got %+v", s.Scratches)
	}
	s.do(ClearScratch{Job: 1, Forget: true})
	s.refuses(PlanScratch{state.Scratch{Job: 1, Token: "late"}}, "not under way")
}
