package backups

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/peers"
)

// documentsRetry is the pause after a repository has not taken its documents.
const documentsRetry = 5 * time.Second

func repositoryNames(current *state.State) []model.RepositoryName {
	return slices.Collect(maps.Keys(current.Topology.Repositories))
}

// documentsMark changes whenever a service's documents should be stored again. Each
// backup changes it too, so that one that was damaged or removed comes back.
type documentsMark struct {
	topology uint64
	epoch    fencing.Epoch
	backedUp time.Time
}

// keepDocuments is the leader's loop that keeps the topology, and a record of each
// service, in one repository. Only a backup that has succeeded there shows that the
// repository is this cluster's to write to.
func (s *Scheduler) keepDocuments(ctx context.Context, repository model.RepositoryName) {
	kept, said := map[model.ServiceName]documentsMark{}, ""
	for {
		current, changed := s.Store.WatchAll()
		topology := &api.TopologyFile{Version: current.TopologyVersion, File: current.TopologyFile}
		if len(topology.File) == 0 {
			topology = nil
		}
		for name, spec := range current.Topology.Services {
			service := current.Service(name)
			mark := documentsMark{current.TopologyVersion, service.Epoch, service.Backups.Latest[repository]}
			if mark == kept[name] || mark.backedUp.IsZero() || !service.Writing || service.Ownership.Released ||
				spec.Backup == nil || !slices.Contains(spec.Backup.Repositories, repository) {
				continue
			}
			err := s.storeDocuments(ctx, current, name, api.DocumentsOrder{Repository: repository, Topology: topology})
			if err == nil {
				kept[name], topology = mark, nil
				continue
			}
			if changed = nil; ctx.Err() == nil && err.Error() != said {
				said = err.Error()
				s.Log.Warn("cannot keep the topology with the backups", "service", name, "repository", repository, "error", err)
			}
		}
		if !watch.Sleep(ctx, documentsRetry, changed) {
			return
		}
	}
}

func (s *Scheduler) storeDocuments(
	ctx context.Context, current *state.State, name model.ServiceName, order api.DocumentsOrder,
) (err error) {
	if order.Plan, err = current.BackupPlan(name); err != nil {
		return err
	}
	service := current.Service(name)
	order.Record = model.ServiceRecord{Epoch: service.Epoch, Ownership: service.Ownership}
	order.Record.Ownership.Pending = nil
	_, err = peers.AskAgent[api.Empty](ctx, s.Peers, service.Holder, api.RouteNodeDocuments, order, api.DocumentsWait)
	return err
}
