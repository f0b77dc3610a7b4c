package jobs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/agent/archiver"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/provider/repositories"
)

// rehearseRebuild does, with one repository and the key, all of a rebuild that comes
// before its restore. The order's plan and topology serve only to judge what it finds.
func (t *task) rehearseRebuild(ctx context.Context, key seal.Key, outcome *model.JobOutcome) error {
	if !key.CanRead() {
		return fmt.Errorf("%s has only the public backup key; run drctl init again and copy backup.key to its directory", t.Job.Node)
	}
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	store, repository := repositories.Open(t.Plan.Spec, t.Dir.Path, key), t.Job.Repositories[0]
	kept, err := store.Topology(ctx, repository)
	if err != nil || !bytes.Equal(kept.Value.File, t.Topology) {
		lacks := fmt.Errorf("%s lacks the cluster's topology; to store it again: drctl backup run %s", repository, t.Job.Service)
		return errors.Join(lacks, err, kept.Skipped)
	}
	members, err := t.initScratch(kept.Value.File, key)
	if err != nil {
		return err
	}
	holding, err := store.Holding(ctx, repository)
	if err != nil {
		return err
	} else if holding.SystemID != t.Plan.SystemID {
		return fmt.Errorf("a rebuild from %s would restore the database %s, but the live one is %s",
			repository, cmp.Or(holding.SystemID, "none"), t.Plan.SystemID)
	} else if live := t.Plan.Lineage.Current(); holding.Timeline > live {
		return fmt.Errorf("a rebuild from %s would follow timeline %d, but the live one is %d", repository, holding.Timeline, live)
	}
	if _, err := store.Record(ctx, repository, holding.SystemID); err != nil {
		return err
	}
	source, err := store.Source(ctx, holding.SystemID, repository)
	if err != nil {
		return err
	}
	catalog, err := source.Catalog(ctx, nil)
	if err != nil {
		return err
	} else if err := archiver.CheckRestorable(catalog); err != nil {
		return fmt.Errorf("%s cannot be restored to the latest moment: %w", repository, err)
	}
	outcome.Reached = catalog.Windows[len(catalog.Windows)-1].To
	outcome.Detail = fmt.Sprintf("%s has the topology, and drctl init made its %d directories", repository, members)
	return nil
}

// initScratch makes a new cluster's directories, and removes them.
func (t *task) initScratch(file []byte, key seal.Key) (_ int, err error) {
	topology, err := config.Parse("the kept topology", file)
	if err != nil {
		return 0, err
	}
	dir := filepath.Join(t.rehearsalDir(), "nodes")
	if err := cmp.Or(os.RemoveAll(t.rehearsalDir()), os.MkdirAll(dir, 0o700)); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(t.rehearsalDir())) }()
	made, err := nodedir.Init(topology, dir, nodedir.Options{BackupKey: key})
	return len(made.Dirs), err
}
