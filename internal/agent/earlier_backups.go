package agent

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/repositories"
)

// earlierBackups are what a node found in the repositories of one spec.
type earlierBackups struct {
	spec  model.BackupSpec
	found []model.FoundBackups
}

// findEarlierBackups has an empty node of a service with no database look for backups of an earlier one.
func (p *process) findEarlierBackups(ctx context.Context) {
	for {
		a, err := p.assignments.Until(ctx, func(a model.Assignment) bool { return a.Epoch > 0 || a.Archiving != nil })
		if err != nil || a.Epoch > 0 {
			return
		}
		pause := 50 * time.Millisecond
		if began := time.Now(); p.node.Reconciler.Findings.Get().Empty {
			p.earlierBackups.Set(earlierBackups{a.Archiving.Spec, p.readEarlierBackups(ctx, a.Archiving.Spec)})
			// A large archive takes long to list.
			pause = max(time.Second, time.Since(began))
		}
		if !watch.Sleep(ctx, pause, nil) {
			return
		}
	}
}

func (p *process) readEarlierBackups(ctx context.Context, spec model.BackupSpec) []model.FoundBackups {
	ctx, cancel := context.WithTimeout(ctx, api.ListingWait)
	defer cancel()
	key, keyErr := p.dir.BackupKey()
	store := repositories.Open(spec, p.dir.Path, key.Public())
	return watch.AtOnce(spec.Backup.Destinations(), func(_ int, name model.RepositoryName) model.FoundBackups {
		holding, err := store.Holding(ctx, name)
		holding.OtherKey = holding.OtherKey && keyErr == nil
		found := model.FoundBackups{Repository: name, NewestBackup: holding, Places: spec.Places()}
		if err != nil {
			found.Error = fmt.Sprintf("%.500v", err)
		}
		return found
	})
}

// currentEarlierBackups never lets a repository pass for empty before it has been read.
func (p *process) currentEarlierBackups(a model.Assignment) (unread []model.FoundBackups) {
	if a.Epoch > 0 || a.Archiving == nil {
		return nil
	}
	if last := p.earlierBackups.Get(); reflect.DeepEqual(last.spec, a.Archiving.Spec) {
		return last.found
	}
	for _, name := range a.Archiving.Spec.Backup.Destinations() {
		unread = append(unread, model.FoundBackups{Repository: name, Places: a.Archiving.Spec.Places(), Error: "it has not answered yet"})
	}
	return unread
}
