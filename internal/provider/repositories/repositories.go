// Package repositories reaches a service's backups as its topology describes them,
// whichever the engine and the kind of repository.
package repositories

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/dirstore"
	"github.com/failoverd/failoverd/backup/pgbackrest"
	"github.com/failoverd/failoverd/backup/s3store"
	"github.com/failoverd/failoverd/internal/core/model"
)

// listTimeout is how long one repository may keep the next from being asked.
const listTimeout = 30 * time.Second

// MemoryLimit is the heap at which a process that moves backups should collect
// garbage, so that a backup beside a busy archive stays under 256 MiB.
const MemoryLimit = 200 << 20

// Set is one service's backups. It is safe for concurrent use.
type Set struct {
	spec    model.BackupSpec
	baseDir string
	key     backup.Key
	// backedUp has a time for each repository that is known to hold a backup.
	backedUp map[model.RepositoryName]time.Time

	mu     sync.Mutex
	opened map[model.RepositoryName]*backup.Repository
}

// Open does no I/O. Files that spec names by a relative path are looked for in baseDir.
func Open(spec model.BackupSpec, baseDir string, key backup.Key) *Set {
	return &Set{spec: spec, baseDir: baseDir, key: key, opened: map[model.RepositoryName]*backup.Repository{}}
}

// Expecting says which repositories hold a backup, so that an empty directory is not taken for one of them.
// It must be called before any other method.
func (v *Set) Expecting(backedUp map[model.RepositoryName]time.Time) *Set {
	v.backedUp = backedUp
	return v
}

// Repositories lists the names that [Vault.Source] accepts.
func Repositories(spec model.BackupSpec) []model.RepositoryName {
	if spec.Backup.Engine == model.EnginePgBackRest {
		return []model.RepositoryName{pgbackrest.Repository}
	}
	return spec.Backup.Repositories
}

// Archive returns what one repository of the built-in engine holds of a database.
func (v *Set) Archive(ctx context.Context, name model.RepositoryName, id backup.SystemID) (*backup.Archive, error) {
	repository, err := v.repository(ctx, name)
	if err != nil {
		return nil, err
	}
	return repository.Archive(string(v.spec.Service), id), nil
}

// Source returns somewhere to restore from. An empty id stands for the database
// with the newest backup, and an empty name for each repository in turn.
func (v *Set) Source(ctx context.Context, id backup.SystemID, only model.RepositoryName) (backup.Source, error) {
	names := v.spec.Backup.Repositories
	if v.spec.Backup.Engine == model.EnginePgBackRest {
		if only != "" && only != pgbackrest.Repository {
			return nil, fmt.Errorf("%s is backed up by pgBackRest, so it has no repository %q", v.spec.Service, only)
		}
		return v.stanza().Source(id), nil
	}
	if only != "" {
		names = []model.RepositoryName{only}
	}
	if id == "" {
		var err error
		if id, err = v.newestSystem(ctx, names); err != nil {
			return nil, err
		}
	}
	archives, failed := v.archives(ctx, names, id)
	if len(archives) == 0 {
		return nil, joinErrors(failed)
	}
	return backup.NewSource(archives...), nil
}

// Take backs the database up to every repository, and fails only if none got the backup.
func (v *Set) Take(ctx context.Context, id backup.SystemID, db backup.Database, options backup.TakeOptions) ([]backup.Outcome, error) {
	if v.spec.Backup.Engine == model.EnginePgBackRest {
		taken, err := v.stanza().Take(ctx, db, options)
		return []backup.Outcome{{Repository: pgbackrest.Repository, Backup: taken, Err: err}}, err
	}
	archives, failed := v.archives(ctx, v.spec.Backup.Repositories, id)
	if len(archives) == 0 {
		return failed, joinErrors(failed)
	}
	outcomes, err := backup.Take(ctx, db, archives, options)
	return append(outcomes, failed...), err
}

// archives opens what it can, so that one repository's bad credentials do not stop the others.
func (v *Set) archives(ctx context.Context, names []model.RepositoryName, id backup.SystemID) (archives []*backup.Archive, failed []backup.Outcome) {
	for _, name := range names {
		if archive, err := v.Archive(ctx, name, id); err != nil {
			failed = append(failed, backup.Outcome{Repository: string(name), Err: err})
		} else {
			archives = append(archives, archive)
		}
	}
	return archives, failed
}

func joinErrors(outcomes []backup.Outcome) error {
	var errs []error
	for _, outcome := range outcomes {
		errs = append(errs, outcome.Err)
	}
	return errors.Join(errs...)
}

// newestSystem believes the first repository that has any backup of the service.
func (v *Set) newestSystem(ctx context.Context, names []model.RepositoryName) (backup.SystemID, error) {
	var errs []error
	for _, name := range names {
		systems, err := v.Systems(ctx, name)
		if len(systems) > 0 {
			return systems[0], nil
		} else if err == nil {
			err = cmp.Or(v.CheckEngine(ctx, name),
				fmt.Errorf("repository %s has no backup of a service named %s; expected a folder of that name at its top", name, v.spec.Service))
		}
		errs = append(errs, err)
	}
	return "", errors.Join(errs...)
}

// CheckSystem fails if the repositories have backups, but only of other databases.
func (v *Set) CheckSystem(ctx context.Context, id backup.SystemID) error {
	var others []backup.SystemID
	for _, name := range v.spec.Backup.Repositories {
		systems, _ := v.Systems(ctx, name) // A restore reports the repositories that are down.
		if slices.Contains(systems, id) {
			return nil
		}
		others = append(others, systems...)
	}
	if len(others) == 0 {
		return nil
	}
	slices.Sort(others)
	return fmt.Errorf("found no backup of %s with the system identifier %s, only of %s", v.spec.Service, id, slices.Compact(others))
}

// Systems lists the databases of which a repository has backups under the name of the service.
func (v *Set) Systems(ctx context.Context, name model.RepositoryName) ([]backup.SystemID, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	repository, err := v.repository(ctx, name)
	if err != nil {
		return nil, err
	}
	return repository.Systems(ctx, string(v.spec.Service))
}

// repository remembers no failure, so a credentials file may come later.
func (v *Set) repository(ctx context.Context, name model.RepositoryName) (*backup.Repository, error) {
	if !slices.Contains(v.spec.Backup.Repositories, name) {
		return nil, fmt.Errorf("%s has no repository %q; it has %q", v.spec.Service, name, v.spec.Backup.Repositories)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.opened[name] == nil {
		store, err := v.store(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("repository %s: %w", name, err)
		}
		v.opened[name] = backup.Open(string(name), store, v.key)
	}
	return v.opened[name], nil
}

func (v *Set) store(ctx context.Context, name model.RepositoryName) (backup.Store, error) {
	repository := v.spec.Repositories[name]
	if repository.Path != "" && (!v.backedUp[name].IsZero() || v.claimed(name)) {
		return dirstore.Used(repository.Path, url.PathEscape(string(v.spec.Service))), nil
	} else if repository.Path != "" {
		return dirstore.New(repository.Path), nil
	}
	s3 := repository.S3
	return s3store.New(ctx, s3store.Options{
		Bucket: s3.Bucket, Prefix: s3.Prefix, Endpoint: s3.Endpoint, Region: s3.Region, PathStyle: s3.PathStyle,
		RoleARN: s3.RoleARN, ExternalID: s3.ExternalID, Profile: s3.Profile, CredentialsFile: v.file(s3.CredentialsFile),
		LockMode: s3store.LockMode(s3.ObjectLock.Mode), LockFor: s3.ObjectLock.Retain.Std(),
	})
}

func (v *Set) stanza() pgbackrest.Stanza {
	return pgbackrest.Stanza{Name: v.spec.Backup.Stanza, ConfigFile: v.file(v.spec.Backup.ConfigFile)}
}

func (v *Set) file(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(v.baseDir, path)
}
