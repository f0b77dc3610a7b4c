package pgbackrest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/failoverd/failoverd/backup"
)

const queryTimeout = 5 * time.Minute

// info is what `pgbackrest info` says of a stanza. Its lists are oldest first.
type info struct {
	Status struct {
		Code    int
		Message string
	}
	Repo []struct {
		Status struct{ Message string }
	}
	DB      []stanzaDatabase
	Archive []struct {
		ID       string
		Database databaseRef
	}
	Backup []backupSet
}

// databaseRef is one of the databases that a stanza has had, in one of its repositories.
type databaseRef struct {
	ID   int `json:"id"`
	Repo int `json:"repo-key"`
}

func (r databaseRef) option() string { return "--repo=" + strconv.Itoa(r.Repo) }

type stanzaDatabase struct {
	databaseRef
	SystemID json.Number `json:"system-id"`
	Version  string
}

type backupSet struct {
	Label, Type string
	Database    databaseRef
	Archive     struct{ Start, Stop string }
	LSN         struct{ Start, Stop backup.LSN }
	Timestamp   struct{ Start, Stop int64 }
	Info        struct {
		Size       int64
		Repository struct{ Delta int64 }
	}
	// Annotation and Tablespace are given only with --set.
	Annotation map[string]string
	Tablespace []struct{ OID uint32 }
}

func (s Stanza) info(ctx context.Context, args ...string) (info, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var stanzas []info
	err := s.query(ctx, "info", append(args, "--output=json")...).run(ctx, func(output io.Reader) error {
		text, err := io.ReadAll(output)
		// A message may quote, unescaped, what a wrong passphrase made of a file.
		text = bytes.Map(func(r rune) rune { return max(r, ' ') }, text)
		if err = cmp.Or(err, json.Unmarshal(text, &stanzas)); err != nil {
			return fmt.Errorf("reading the output of pgbackrest info: %w", err)
		}
		return nil
	})
	switch {
	case err != nil:
		return info{}, err
	case len(stanzas) != 1:
		return info{}, fmt.Errorf("pgbackrest info lists %d stanzas named %s; expected one", len(stanzas), s.Name)
	case len(stanzas[0].DB) == 0:
		var reasons []string
		for _, repo := range stanzas[0].Repo {
			reason, _, _ := strings.Cut(repo.Status.Message, "\n")
			reasons = append(reasons, strings.TrimSuffix(reason, ":"))
		}
		return stanzas[0], fmt.Errorf("pgBackRest cannot read the stanza %s: %s; check its name, the repository's path, "+
			"permissions and cipher-pass, and that `pgbackrest stanza-create` was run", s.Name, strings.Join(reasons, "; "))
	}
	return stanzas[0], nil
}

// set returns all that is known of one backup.
func (s Stanza) set(ctx context.Context, b baseBackup) (backupSet, error) {
	stanza, err := s.info(ctx, "--set="+string(b.ID), b.database.option())
	if err != nil {
		return backupSet{}, err
	}
	i := slices.IndexFunc(stanza.Backup, func(set backupSet) bool { return set.Label == string(b.ID) })
	if i < 0 {
		return backupSet{}, fmt.Errorf("backup %s in the stanza %s: %w", b.ID, s.Name, backup.ErrNotFound)
	}
	return stanza.Backup[i], nil
}

// HasBackups is false also for a stanza that has yet to be made, and an error for one that cannot be read.
func (s Stanza) HasBackups(ctx context.Context) (bool, error) {
	const missingPath, missingData = 1, 3
	stanza, err := s.info(ctx)
	if code := stanza.Status.Code; code == missingPath || code == missingData {
		return false, nil
	}
	return len(stanza.Backup) > 0, err
}

// system returns the identifier and the major version of a database.
func (i info) system(ref databaseRef) (backup.SystemID, int) {
	for _, db := range i.DB {
		if db.databaseRef == ref {
			version, _ := strconv.Atoi(db.Version) // Zero for 9.6, which nothing here can restore.
			return backup.SystemID(db.SystemID), version
		}
	}
	return "", 0
}

func (i info) knows(id backup.SystemID) bool {
	return slices.ContainsFunc(i.DB, func(db stanzaDatabase) bool { return backup.SystemID(db.SystemID) == id })
}

// newestSystem is the database with the newest backup, or else the stanza's present one.
func (i info) newestSystem() backup.SystemID {
	ref := i.DB[len(i.DB)-1].databaseRef
	if len(i.Backup) > 0 {
		ref = i.Backup[len(i.Backup)-1].Database
	}
	id, _ := i.system(ref)
	return id
}

// baseBackup is a backup, and the repository that has it.
type baseBackup struct {
	backup.Backup
	database databaseRef
}

// backups lists a database's, oldest first. One of a stopped server has no WAL to follow, and is left out.
func (i info) backups(id backup.SystemID) []baseBackup {
	var backups []baseBackup
	for _, set := range i.Backup {
		system, version := i.system(set.Database)
		if system != id || set.LSN.Stop == 0 {
			continue
		}
		backups = append(backups, baseBackup{database: set.Database, Backup: backup.Backup{
			ID:    backup.ID(set.Label),
			Start: backup.Position{Timeline: timelineOf(set.Archive.Start), LSN: set.LSN.Start},
			Stop:  backup.Position{Timeline: timelineOf(set.Archive.Stop), LSN: set.LSN.Stop},
			// pgBackRest drops the fraction, so only the next second is sure to be after the end.
			Started: time.Unix(set.Timestamp.Start, 0).UTC(), Finished: time.Unix(set.Timestamp.Stop+1, 0).UTC(),
			Bytes: set.Info.Size, StoredBytes: set.Info.Repository.Delta, PostgresVersion: version,
		}})
	}
	slices.SortStableFunc(backups, func(a, b baseBackup) int { return a.Stop.Compare(b.Stop) })
	return backups
}

// timelineOf reads the start of a WAL file's name.
func timelineOf(name string) backup.Timeline {
	timeline, _ := strconv.ParseUint(name[:min(len(name), 8)], 16, 32) // Zero is no timeline.
	return backup.Timeline(timeline)
}
