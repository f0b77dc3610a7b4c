package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// published makes a step that changes the state wait until the reconcilers have
// taken that to every remote zone. The run meanwhile shows what it waits for.
func (e execution) published(step runbooks.Step, change func(context.Context) (string, error)) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		detail, err := change(ctx)
		if err != nil {
			return "", err
		}
		return detail, e.await(ctx, 0, func(run state.Run, view policy.View) error {
			err := unpublished(view, func(at state.Aim, zone model.DomainName) bool {
				return !slices.ContainsFunc(view.Cluster.Topology.RecordsIn(zone, view.Name), func(record model.DNSRecord) bool {
					if record.Primary {
						return at.Primary != view.Aim().Primary
					}
					return step.Kind == runbooks.DNS && at.Region != view.ActiveRegion
				})
			})
			if progress := run.Steps[step.ID]; err != nil && progress.Status == runbooks.Running && progress.Detail != err.Error() {
				progress.Detail = err.Error()
				_, _ = e.propose(ctx, "", state.RecordStep{Run: e.id, Step: step.ID, Progress: progress}) // The next look tries again.
			}
			return err
		})
	}
}

// unpublished names the first of a service's remote zones whose records have not come far enough.
func unpublished(view policy.View, enough func(at state.Aim, zone model.DomainName) bool) error {
	for _, zone := range view.Cluster.RemoteZones(view.Name) {
		if published := view.Published[zone]; !enough(published.Reached, zone) {
			return fmt.Errorf("the records in %s have not changed yet: %s", zone, cmp.Or(published.Trouble, "the change is on its way"))
		}
	}
	return nil
}
