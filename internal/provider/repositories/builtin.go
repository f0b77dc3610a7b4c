package repositories

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/basebackup"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/internal/core/model"
)

// builtin is failoverd's own [Engine], on the topology's repositories.
type builtin struct{ *Set }

func (s builtin) Take(ctx context.Context, id backup.SystemID, db backup.Database, options backup.TakeOptions) ([]backup.Outcome, error) {
	archives, failed := s.archives(ctx, s.spec.Backup.Repositories, id)
	if len(archives) == 0 {
		return failed, joinErrors(failed)
	}
	outcomes, err := basebackup.Take(ctx, db, archives, options)
	return append(outcomes, failed...), err
}

func (s builtin) Source(ctx context.Context, id backup.SystemID, only model.RepositoryName) (backup.Source, error) {
	names := s.spec.Backup.Repositories
	if only != "" {
		names = []model.RepositoryName{only}
	}
	if id == "" {
		var err error
		if id, err = s.newestSystem(ctx, names); err != nil {
			return nil, err
		}
	}
	archives, failed := s.archives(ctx, names, id)
	if len(archives) == 0 {
		return nil, joinErrors(failed)
	}
	return repository.NewSource(archives...), nil
}

func (s builtin) Holding(ctx context.Context, name model.RepositoryName) (model.NewestBackup, error) {
	opened, err := s.repository(ctx, name)
	if err != nil {
		return model.NewestBackup{}, err
	}
	return opened.Holding(ctx, string(s.spec.Service))
}

func (s builtin) MarkVerified(ctx context.Context, name model.RepositoryName, id backup.SystemID, tested backup.ID) error {
	archive, err := s.Archive(ctx, name, id)
	if err != nil {
		return err
	}
	return archive.MarkVerified(ctx, tested)
}

func (builtin) Annotate(context.Context, backup.SystemID, string, backup.Settings) error { return nil }

func (s builtin) log(ctx context.Context, name model.RepositoryName, id backup.SystemID, _ string) (log, error) {
	return s.Archive(ctx, name, id)
}

func joinErrors(outcomes []backup.Outcome) error {
	var errs []error
	for _, outcome := range outcomes {
		errs = append(errs, outcome.Err)
	}
	return errors.Join(errs...)
}

// newestSystem believes the first repository that has any backup of the service.
func (s builtin) newestSystem(ctx context.Context, names []model.RepositoryName) (backup.SystemID, error) {
	var errs []error
	for _, name := range names {
		systems, err := s.Systems(ctx, name)
		if len(systems) > 0 {
			return systems[0], nil
		} else if err == nil {
			err = cmp.Or(s.CheckEngine(ctx, name), fmt.Errorf("repository %s has no backup of a service named %s; "+
				"expected a folder of that name at its top", name, s.spec.Service))
		}
		errs = append(errs, err)
	}
	return "", errors.Join(errs...)
}

// Check examines one repository of the built-in engine, and mends it from a node's pg_wal and from the others.
func (s *Set) Check(
	ctx context.Context, name model.RepositoryName, id backup.SystemID, lineage backup.Lineage, walDir string,
) (repository.Checked, error) {
	archive, err := s.Archive(ctx, name, id)
	if err != nil {
		return repository.Checked{}, err
	}
	names := slices.DeleteFunc(slices.Clone(s.spec.Backup.Repositories), func(other model.RepositoryName) bool { return other == name })
	others, _ := s.archives(ctx, names, id) // Each reports its own trouble.
	return archive.Check(ctx, repository.CheckOptions{Lineage: lineage, WALDir: walDir, Others: others})
}
