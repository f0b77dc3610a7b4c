package runs

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/server/routing"
	"github.com/failoverd/failoverd/runbooks"
)

func (e runner) pointDatabase(ctx context.Context) (string, error) {
	if _, err := e.engine().FirstWrite(ctx, e.Execution); err != nil {
		return "", err
	}
	run, view := e.Look()
	if view.Named == view.Holder {
		return pointed(view, true, run.To), nil
	}
	_, err := e.Store.Propose(ctx, "", commands.PointDatabase{Service: run.Service, Epoch: run.ExpectedEpoch()})
	return pointed(view, true, run.To), err
}

func (e runner) activate(ctx context.Context) (string, error) {
	run, view := e.Look()
	if !run.Runbook.Has(runbooks.DatabaseDNS) || !view.Writing {
		if _, err := e.pointDatabase(ctx); err != nil {
			return "", err
		}
	}
	if run.To.Region != run.Planned.Region && run.Runbook.Has(runbooks.Scale) {
		// The standby with the most log was not in the region that was scaled beside the fence.
		latest, view := e.Look()
		if _, err := e.executor.Scaler.ScaleUp(ctx, latest, view, run.To.Region); err != nil {
			return "", err
		}
		e.executor.Scaler.Unscale(ctx, run)
	}
	run, _ = e.Look() // A rollback may have come meanwhile.
	_, err := e.Store.Propose(ctx, "", commands.Activate{Service: run.Service, Epoch: run.ExpectedEpoch(), Region: run.To.Region})
	return pointed(view, false, run.To), err
}

// pointed says where the records of one kind lead.
func pointed(view policy.View, primary bool, to model.Placement) string {
	var parts []string
	for i, record := range routing.Records(view.Cluster, view.Name, to)[:len(view.Spec.Records)] {
		if view.Spec.Records[i].Primary == primary {
			parts = append(parts, record.Name+" is "+state.List(record.Targets))
		}
	}
	if len(parts) == 0 {
		return "there is no such record"
	}
	return strings.Join(parts, ", ")
}

// published makes a step that changes the state wait until the publisher has
// taken that to every remote zone. The run meanwhile shows what it waits for.
func published(change func(runner, context.Context) (string, error)) func(runner, context.Context, runbooks.Step) (string, error) {
	return func(e runner, ctx context.Context, step runbooks.Step) (string, error) {
		detail, err := change(e, ctx)
		if err != nil {
			return "", err
		}
		return detail, e.Await(ctx, 0, func(run state.Run, view policy.View) error {
			err := routing.Unpublished(view, func(at state.DNSTarget, zone model.DomainName) bool {
				return !slices.ContainsFunc(view.Cluster.Topology.RecordsIn(zone, view.Name), func(record model.DNSRecord) bool {
					if record.Primary {
						return at.Primary != view.DNSTarget().Primary
					}
					return step.Kind == runbooks.DNS && at.Region != view.ActiveRegion
				})
			})
			if progress := run.Steps[step.ID]; err != nil && progress.Status == runbooks.Running && progress.Detail != err.Error() {
				progress.Detail = err.Error()
				// The next look tries again.
				_, _ = e.Store.Propose(ctx, "", commands.RecordStep{Run: e.ID, Step: step.ID, Progress: progress})
			}
			return err
		})
	}
}

// verify checks the result as a client would meet it: the servers' probes
// reach the new region, and the name servers and the resolvers give the new answers.
func (e runner) verify(ctx context.Context, _ runbooks.Step) (detail string, err error) {
	err = e.Await(ctx, 0, func(run state.Run, view policy.View) error {
		var found []string
		probed := e.executor.Engine(view.Spec).Health(view, run.To)
		if health := view.Application(run.To.Region); health != "" {
			probed = append(probed, Probed{"the application in " + string(run.To.Region), health})
		}
		for _, part := range probed {
			if part.Health != detector.Up && part.Health != detector.Degraded {
				return fmt.Errorf("the servers' probes find %s %s", part.Name, part.Health)
			}
			found = append(found, fmt.Sprintf("%s is %s", part.Name, part.Health))
		}
		answers, err := routing.CheckAnswers(ctx, view, routing.Records(view.Cluster, view.Name, run.To)[:len(view.Spec.Records)], false)
		if answers != "" {
			found = append(found, answers)
		}
		detail = strings.Join(found, "; ")
		return err
	})
	if run, _ := e.Look(); err == nil && run.Traits().Drains {
		detail = e.Proxies.Settled(ctx, run, detail)
	}
	return detail, err
}
