package repositories

import (
	"context"
	"fmt"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/model"
)

// CheckEngine fails if a repository in which nothing was found is pgBackRest's.
func (v *Set) CheckEngine(ctx context.Context, name model.RepositoryName) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	store, err := v.store(ctx, name)
	if err != nil {
		return err
	}
	stanzas, _ := store.Folders(ctx, "archive/") // The caller has an error of its own.
	for _, stanza := range stanzas {
		if _, err := store.Get(ctx, "archive/"+stanza+"/archive.info", 1); err == nil {
			return fmt.Errorf("%s is a repository of pgBackRest's, which keeps no topology and is read only through its own configuration; "+
				"list it with pgbackrest info, and restore or rebuild with your own copy of the topology: drctl restore SERVICE --into DIR -f FILE", name)
		}
	}
	return nil
}

// AnnotateStanza records a primary's settings with pgBackRest's newest backup.
func (v *Set) AnnotateStanza(ctx context.Context, id backup.SystemID, dataDir string, settings backup.Settings) error {
	return v.stanza().RecordSettings(ctx, id, dataDir, settings)
}
