package repositories

import (
	"context"
	"slices"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/internal/core/model"
)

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
