package repositories

import (
	"context"
	"net/url"
	"path/filepath"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const claimFormat = 1

// claim is a node's note that a directory has had the service's folder.
type claim struct {
	Path    string            `json:"path"`
	Service model.ServiceName `json:"service"`
}

func (s *Set) claimOf(name model.RepositoryName) (file string, c claim) {
	file = filepath.Join(nodedir.Dir{Path: s.baseDir}.StateDir(), "repository-"+url.PathEscape(string(name))+".json")
	return file, claim{s.spec.Repositories[name].Path, s.spec.Service}
}

// claimed reports whether baseDir is that of a node which has claimed a directory.
func (s *Set) claimed(name model.RepositoryName) bool {
	if s.baseDir == "" {
		return false
	}
	file, want := s.claimOf(name)
	noted, _, _ := durable.Load[claim](file, claimFormat) // A note that cannot be read must not stop a restore. Claim writes it again.
	return noted == want
}

// Claim returns an archive that this key may write to. The set's baseDir must be a node's, which from then
// on takes that directory for a volume that is not mounted whenever it lacks the service's folder.
func (s *Set) Claim(ctx context.Context, name model.RepositoryName, id backup.SystemID) (*repository.Archive, error) {
	archive, err := s.Archive(ctx, name, id)
	if err != nil {
		return nil, err
	}
	file, c := s.claimOf(name)
	if err := archive.Claim(ctx); err != nil || c.Path == "" {
		return archive, err
	}
	if !s.claimed(name) {
		if err := durable.Save(file, claimFormat, c); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	delete(s.opened, name)
	s.mu.Unlock()
	return s.Archive(ctx, name, id)
}
