package repositories

import (
	"context"
	"fmt"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/pgbackrest"
	"github.com/failoverd/failoverd/internal/core/model"
)

// pgBackRest is the [Engine] of a stanza, whose own configuration says where its backups are and how long they stay.
type pgBackRest struct {
	service model.ServiceName
	stanza  pgbackrest.Stanza
}

func (p pgBackRest) Take(ctx context.Context, _ backup.SystemID, db backup.Database, options backup.TakeOptions) ([]backup.Outcome, error) {
	taken, err := p.stanza.Take(ctx, db, options)
	return []backup.Outcome{{Repository: pgbackrest.Repository, Backup: taken, Err: err}}, err
}

func (p pgBackRest) Source(_ context.Context, id backup.SystemID, only model.RepositoryName) (backup.Source, error) {
	if only != "" && only != pgbackrest.Repository {
		return nil, fmt.Errorf("%s is backed up by pgBackRest, so it has no repository %q", p.service, only)
	}
	return p.stanza.Source(id), nil
}

func (p pgBackRest) Holding(ctx context.Context, _ model.RepositoryName) (model.NewestBackup, error) {
	if has, err := p.stanza.HasBackups(ctx); !has {
		return model.NewestBackup{}, err
	}
	source := p.stanza.Source("")
	catalog, err := source.Catalog(ctx, nil)
	if err != nil || len(catalog.Backups) == 0 {
		return model.NewestBackup{}, err
	}
	newest := catalog.Backups[len(catalog.Backups)-1]
	holding := model.NewestBackup{SystemID: catalog.SystemID, Timeline: newest.Stop.Timeline, BackedUp: newest.Finished}
	if plan, err := source.Plan(ctx, backup.Target{}); err == nil {
		holding.Timeline = max(holding.Timeline, plan.Summary().Timeline)
	}
	return holding, nil
}

func (pgBackRest) MarkVerified(context.Context, model.RepositoryName, backup.SystemID, backup.ID) error {
	return nil
}

func (p pgBackRest) Annotate(ctx context.Context, id backup.SystemID, dataDir string, settings backup.Settings) error {
	return p.stanza.RecordSettings(ctx, id, dataDir, settings)
}

func (p pgBackRest) log(ctx context.Context, _ model.RepositoryName, id backup.SystemID, file string) (log, error) {
	return p.stanza.Log(ctx, id, file)
}

// CheckEngine fails if a repository in which nothing was found is pgBackRest's.
func (s *Set) CheckEngine(ctx context.Context, name model.RepositoryName) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	store, err := s.store(ctx, name)
	if err != nil {
		return err
	}
	stanzas, _ := store.Folders(ctx, "archive/") // The caller has an error of its own.
	for _, stanza := range stanzas {
		if _, err := store.Get(ctx, "archive/"+stanza+"/archive.info", 1); err == nil {
			return fmt.Errorf("%s is a repository of pgBackRest's, which keeps no topology and is read only through "+
				"its own configuration; list it with pgbackrest info, and restore or rebuild with your own copy of the topology: "+
				"drctl restore SERVICE --into DIR -f FILE", name)
		}
	}
	return nil
}
