package dashboard

import (
	"context"
	"strings"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Cluster is all that the dashboard can ask.
type Cluster interface {
	Overview(context.Context) (api.Overview, error)
	Runs(context.Context, model.ServiceName) ([]summary.Run, error)
	Run(context.Context, model.RunID) (summary.Run, error)
	Events(context.Context, api.EventsQuery) ([]model.Event, error)
	Drills(context.Context) ([]api.DrillStatus, error)
	PeekReadiness(context.Context, model.ServiceName) ([]summary.Readiness, error)
	Backups(context.Context, model.ServiceName) ([]api.Listing, error)
	Evidence(ctx context.Context, service model.ServiceName, from, to time.Time) (summary.Evidence, error)
}

// How old each answer may be while a page shows it.
const (
	listsEvery     = 2 * time.Second
	evidenceEvery  = 15 * time.Second
	backupsEvery   = 30 * time.Second
	readinessEvery = time.Minute
)

// historyDays is as far as the servers remember.
const historyDays = 400

// refreshEvery is longer for a larger cluster, whose overview is more work for the leader.
func refreshEvery(status api.Status) time.Duration {
	return max(time.Second, time.Duration(len(status.Services))*10*time.Millisecond)
}

// source is what has been read from the cluster. It asks nothing while no page is open.
type source struct {
	*callers
	overviews *feed[struct{}, observed]
	runLists  *feed[model.ServiceName, []summary.Run]
	runs      *feed[model.RunID, summary.Run]
	events    *feed[api.EventsQuery, []model.Event]
	drills    *feed[struct{}, []api.DrillStatus]

	// These are the reports, which are work for the members.
	readiness *feed[situation, summary.Readiness]
	backups   *feed[model.ServiceName, []api.Listing]
	evidence  *feed[model.ServiceName, summary.ServiceEvidence]
}

// observed is an overview, and while services fail over, when the last of them was seen to begin.
type observed struct {
	api.Overview
	moving time.Time
}

// situation is what a service's readiness was checked in. It says nothing of another.
type situation struct {
	service model.ServiceName
	state   model.ServiceState
	epoch   fencing.Epoch
	// topology is a version, and failing the checks that the status names.
	topology uint64
	failing  string
}

func (v visit) situationOf(s summary.ServiceStatus) situation {
	of := situation{service: s.Name, state: s.State, epoch: s.Epoch, topology: v.overview.Value.TopologyVersion}
	if s.Readiness != nil {
		of.failing = strings.Join(s.Readiness.Failing, " ")
	}
	return of
}

func newSource(cluster Cluster) *source {
	const reads, reports = 4, 2
	s := &source{callers: new(callers)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.overviews = newFeed(s.callers, 1, func(ctx context.Context, key struct{}) (observed, error) {
		overview, err := cluster.Overview(ctx)
		return s.overviews.peek(key).Value.then(overview), err
	})
	s.runLists = newFeed(s.callers, reads, cluster.Runs)
	s.runs = newFeed(s.callers, reads, cluster.Run)
	s.events = newFeed(s.callers, reads, cluster.Events)
	s.drills = newFeed(s.callers, 1, func(ctx context.Context, _ struct{}) ([]api.DrillStatus, error) { return cluster.Drills(ctx) })
	s.backups = newFeed(s.callers, reports, cluster.Backups)
	s.readiness = newFeed(s.callers, reports, func(ctx context.Context, of situation) (summary.Readiness, error) {
		return only(cluster.PeekReadiness(ctx, of.service))
	})
	s.evidence = newFeed(s.callers, reports, func(ctx context.Context, service model.ServiceName) (summary.ServiceEvidence, error) {
		evidence, err := cluster.Evidence(ctx, service, time.Now().AddDate(0, 0, -historyDays), time.Time{})
		return only(evidence.Services, err)
	})
	return s
}

func (o observed) then(next api.Overview) observed {
	was := map[model.ServiceName]model.ServiceState{}
	for _, service := range o.Status.Services {
		was[service.Name] = service.State
	}
	after := observed{Overview: next}
	for _, service := range next.Status.Services {
		if service.State == model.FailingOver && was[service.Name] != model.FailingOver {
			return observed{next, time.Now()}
		} else if service.State == model.FailingOver {
			after.moving = o.moving
		}
	}
	return after
}

func only[T any](items []T, err error) (item T, _ error) {
	if err != nil {
		return item, err
	} else if len(items) != 1 {
		return item, model.Errorf(model.CodeInternal, "the server answered for %d services; expected one", len(items))
	}
	return items[0], nil
}
