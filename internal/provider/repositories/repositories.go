// Package repositories reaches a service's backups as its topology describes them,
// whichever the engine and the kind of repository.
package repositories

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/durable"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/dirstore"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/backup/s3store"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/model"
)

// listTimeout is how long one repository may keep the next from being asked.
const listTimeout = 30 * time.Second

// MemoryLimit is the heap at which a process that moves backups should collect
// garbage, so that a backup beside a busy archive stays under 256 MiB.
const MemoryLimit = 200 << 20

// Set is one service's backups. It is safe for concurrent use.
type Set struct {
	Engine
	spec    model.BackupSpec
	baseDir string
	key     seal.Key
	// backedUp has a time for each repository that is known to hold a backup.
	backedUp map[model.RepositoryName]time.Time

	mu     sync.Mutex
	opened map[model.RepositoryName]*repository.Repository
}

// Open does no I/O. Files that spec names by a relative path are looked for in baseDir.
func Open(spec model.BackupSpec, baseDir string, key seal.Key) *Set {
	s := &Set{spec: spec, baseDir: baseDir, key: key, opened: map[model.RepositoryName]*repository.Repository{}}
	s.Engine = engineOf(s)
	return s
}

// Expecting says which repositories hold a backup, so that an empty directory is not taken for one of them.
// It must be called before any other method.
func (s *Set) Expecting(backedUp map[model.RepositoryName]time.Time) *Set {
	s.backedUp = backedUp
	return s
}

// Archive returns what one repository of the built-in engine holds of a database.
func (s *Set) Archive(ctx context.Context, name model.RepositoryName, id backup.SystemID) (*repository.Archive, error) {
	opened, err := s.repository(ctx, name)
	if err != nil {
		return nil, err
	}
	return opened.Archive(string(s.spec.Service), id), nil
}

// archives opens what it can, so that one repository's bad credentials do not stop the others.
func (s *Set) archives(
	ctx context.Context, names []model.RepositoryName, id backup.SystemID,
) (archives []*repository.Archive, failed []backup.Outcome) {
	for _, name := range names {
		if archive, err := s.Archive(ctx, name, id); err != nil {
			failed = append(failed, backup.Outcome{Repository: string(name), Err: err})
		} else {
			archives = append(archives, archive)
		}
	}
	return archives, failed
}

// CheckSystem fails if the repositories have backups, but only of other databases.
func (s *Set) CheckSystem(ctx context.Context, id backup.SystemID) error {
	var others []backup.SystemID
	for _, name := range s.spec.Backup.Repositories {
		systems, _ := s.Systems(ctx, name) // A restore reports the repositories that are down.
		if slices.Contains(systems, id) {
			return nil
		}
		others = append(others, systems...)
	}
	if len(others) == 0 {
		return nil
	}
	slices.Sort(others)
	return fmt.Errorf("found no backup of %s with the system identifier %s, only of %s", s.spec.Service, id, slices.Compact(others))
}

// Systems lists the databases of which a repository has backups under the name of the service.
func (s *Set) Systems(ctx context.Context, name model.RepositoryName) ([]backup.SystemID, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	opened, err := s.repository(ctx, name)
	if err != nil {
		return nil, err
	}
	return opened.Systems(ctx, string(s.spec.Service))
}

// repository remembers no failure, so a credentials file may come later.
func (s *Set) repository(ctx context.Context, name model.RepositoryName) (*repository.Repository, error) {
	if !slices.Contains(s.spec.Backup.Repositories, name) {
		return nil, fmt.Errorf("%s has no repository %q; it has %q", s.spec.Service, name, s.spec.Backup.Repositories)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opened[name] == nil {
		store, err := s.store(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("repository %s: %w", name, err)
		}
		s.opened[name] = repository.Open(string(name), store, s.key)
	}
	return s.opened[name], nil
}

func (s *Set) store(ctx context.Context, name model.RepositoryName) (backup.Store, error) {
	repository := s.spec.Repositories[name]
	if repository.Path != "" && (!s.backedUp[name].IsZero() || s.claimed(name)) {
		return dirstore.Used(repository.Path, url.PathEscape(string(s.spec.Service))), nil
	} else if repository.Path != "" {
		return dirstore.New(repository.Path), nil
	}
	repository.S3.CredentialsFile = s.file(repository.S3.CredentialsFile)
	return s3store.New(ctx, repository.S3)
}

func (s *Set) file(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.baseDir, path)
}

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
