package repositories

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/pgbackrest"
	"github.com/failoverd/failoverd/internal/core/model"
)

// Engine takes and reads a service's backups. A repository's name is one of [model.Backup.Destinations].
// Code that must know how an engine works asks [model.Backup.Traits].
type Engine interface {
	// Take backs the database up to every repository, and fails only if none got the backup.
	Take(ctx context.Context, id backup.SystemID, db backup.Database, options backup.TakeOptions) ([]backup.Outcome, error)
	// Source returns somewhere to restore from. An empty id stands for the database
	// with the newest backup, and an empty name for each repository in turn.
	Source(ctx context.Context, id backup.SystemID, only model.RepositoryName) (backup.Source, error)
	// Holding says which database a repository has the service's newest backup of, if any.
	Holding(ctx context.Context, name model.RepositoryName) (model.NewestBackup, error)
	// MarkVerified has retention keep a backup that has passed a restore test, where retention is failoverd's.
	MarkVerified(ctx context.Context, name model.RepositoryName, id backup.SystemID, tested backup.ID) error
	// Annotate records a primary's settings with the newest backup, where they are not archived with the WAL.
	Annotate(ctx context.Context, id backup.SystemID, dataDir string, settings backup.Settings) error
	// log opens a repository's WAL, at least as far as one file.
	log(ctx context.Context, name model.RepositoryName, id backup.SystemID, file string) (log, error)
}

// log is the WAL in one repository.
type log interface {
	HasWAL(ctx context.Context, name string) (bool, error)
	FetchWAL(ctx context.Context, name string, w io.Writer) error
}

// engineOf is the one place that chooses.
func engineOf(s *Set) Engine {
	if b := s.spec.Backup; b.Engine == model.EnginePgBackRest {
		return pgBackRest{s.spec.Service, pgbackrest.Stanza{Name: b.Stanza, ConfigFile: s.file(b.ConfigFile)}}
	}
	return builtin{s}
}

// ReadWAL returns a segment or history file from whichever repository first says that it has it, so that one which hangs delays nothing.
// It calls found before it reads. With no error and no content, no repository has the file.
func (s *Set) ReadWAL(ctx context.Context, id backup.SystemID, name string, found func()) (content []byte, failure error) {
	type answer struct {
		log log
		has bool
		err error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	repositories := s.spec.Backup.Destinations()
	answers := make(chan answer, len(repositories))
	for _, repository := range repositories {
		go func() {
			var a answer
			if a.log, a.err = s.log(ctx, repository, id, name); a.err == nil {
				a.has, a.err = a.log.HasWAL(ctx, name)
			}
			answers <- a
		}()
	}
	for range repositories {
		var a answer
		select {
		case a = <-answers:
		case <-ctx.Done():
			return nil, cmp.Or(failure, ctx.Err())
		}
		if a.has {
			found()
			var file bytes.Buffer
			if a.err = a.log.FetchWAL(ctx, name, &file); a.err == nil {
				return file.Bytes(), nil
			}
		}
		failure = cmp.Or(failure, a.err)
	}
	return nil, failure
}
