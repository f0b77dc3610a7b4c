package server

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/engine/rds"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
	"github.com/failoverd/failoverd/runbooks"
)

// This file holds the steps of a managed database's move. The epoch is given first, as
// to a node, and only then is AWS asked: a promotion cannot be taken back.

// awsPoll is about how often AWS is asked how far it has come.
const awsPoll = time.Second

func pollAgain(ctx context.Context, err error) bool {
	pause := awsPoll/2 + rand.N(awsPoll)
	if err != nil {
		pause *= 2
	}
	return watch.Sleep(ctx, pause, nil)
}

func (s *server) managed(view policy.View) rds.Database {
	return rds.Database{Spec: *view.Spec.Managed, Regions: view.Cluster.Topology.Regions, Dir: s.dir.Path}
}

func managedMove(view policy.View, to model.RegionName, intent state.Intent) rds.Move {
	return rds.Move{From: view.Managed.Primary.Region, To: to, Switchover: intent.Traits().Drains, Begun: view.Managed.Promoting() || view.Endpoint(to).Writable}
}

// checkPromotable comes before the fence, so that no primary is cut off for a target that AWS would not promote.
func (e execution) checkPromotable(ctx context.Context) error {
	run, view := e.look()
	if view.Spec.Managed == nil {
		return nil
	}
	return e.managed(view).Check(ctx, managedMove(view, run.Planned.Region, run.Intent))
}

// promoteManaged has AWS promote the member that has the epoch, and waits for its first commit.
func (e execution) promoteManaged(ctx context.Context) (string, error) {
	for logged := ""; ; {
		run, view := e.look()
		switch {
		case !run.Promoted || view.Epoch != run.ExpectedEpoch() || view.Spec.Managed == nil:
			return "", runbooks.Permanent(fmt.Errorf("run %d has no epoch to promote with", run.ID))
		case !view.Managed.Promoting():
			return fmt.Sprintf("AWS has promoted %s, and it has committed", view.Managed.Primary), nil
		}
		pending, err := e.managed(view).Promote(ctx, managedMove(view, view.Managed.Pending.Region, run.Intent))
		switch {
		case awsconf.Throttled(err):
			pending = err.Error()
		case err != nil:
			return "", err
		case pending == "":
			if _, err := e.propose(ctx, "", state.ManagedWrite{Service: run.Service, Epoch: view.Epoch}); err != nil {
				return "", err
			}
			continue
		}
		if pending != logged {
			logged = pending
			e.log.Info("a promotion is pending", "service", run.Service, "run", run.ID, "why", pending)
		}
		if !pollAgain(ctx, err) {
			return "", errors.New(pending)
		}
	}
}

// outsideChecks are what this server tries, for readiness, of a service's fencers and managed database.
func (s *server) outsideChecks(ctx context.Context, view policy.View) (checks []func() error) {
	for i := range view.Spec.Fencers {
		checks = append(checks, func() error { return s.checkFencer(ctx, view, i) })
	}
	if view.Spec.Managed == nil {
		return checks
	}
	database := s.managed(view)
	checks = append(checks, database.CheckLogin, func() error { return checkGroups(ctx, view, database) })
	if target, refusal := view.FailoverTarget(); refusal == nil {
		checks = append(checks, func() error {
			return database.Check(ctx, managedMove(view, target.Region, state.Intent{Kind: state.Failover}))
		})
	}
	return checks
}

// checkGroups looks for a way in that no fencer closes, where security groups are the only proof.
func checkGroups(ctx context.Context, view policy.View, database rds.Database) error {
	here := view.Here().Region
	var fenced []string
	for _, spec := range view.Spec.Fencers {
		if spec.Driver != model.FencerSecurityGroup {
			return nil
		}
		fenced = append(fenced, spec.Resources[string(here)])
	}
	if !view.Spec.HasProvingFencer() {
		return nil
	}
	primary, err := database.Describe(ctx, here)
	open := slices.DeleteFunc(primary.SecurityGroups, func(group string) bool { return slices.Contains(fenced, group) })
	if err == nil && len(open) > 0 {
		err = fmt.Errorf("%s can also be reached through %s, which no fencer empties", view.Managed.Primary, state.List(open))
	}
	return err
}
