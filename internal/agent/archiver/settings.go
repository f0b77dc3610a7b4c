package archiver

import (
	"context"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/repositories"
)

// settingsLog is what the node has run with, as far as one repository is still to be told. It outlives a
// stream, since a library may come and go while the repository is down.
type settingsLog struct {
	last       backup.Settings
	unrecorded []backup.Settings
}

// noteSettings must come after the look at the log's end, so that it covers all that is then copied.
func (s *stream) noteSettings(ctx context.Context) error {
	now, err := s.neededSettings(ctx)
	if log := s.settings; err == nil && !maps.Equal(now, log.last) {
		log.last, log.unrecorded = now, append(log.unrecorded, now)
	}
	return err
}

func (a *Archiver) neededSettings(ctx context.Context) (settings backup.Settings, err error) {
	err = a.query(ctx, func(ctx context.Context, session *admin.Session) (err error) {
		settings, err = session.NeededSettings(ctx)
		return err
	})
	return settings, err
}

func (s *stream) recordSettings(ctx context.Context) error {
	for log := s.settings; len(log.unrecorded) > 0; log.unrecorded = log.unrecorded[1:] {
		if err := s.archive.RecordSettings(ctx, string(s.Dir.Identity.Name), log.unrecorded[0]); err != nil {
			return err
		}
	}
	return nil
}

// renew has the present settings recorded again, if the repository has lost them or is another one.
func (l *settingsLog) renew() {
	if len(l.unrecorded) == 0 {
		l.last = nil
	}
}

// keepAnnotated keeps the primary's settings with pgBackRest's newest backup, whoever took that.
func (a *Archiver) keepAnnotated(ctx context.Context, node Node, spec model.BackupSpec) {
	store := repositories.Open(spec, a.Dir.Path, seal.Key{})
	var last annotation
	for said := ""; ; {
		settings, err := a.neededSettings(ctx)
		if now := time.Now(); err == nil && last.outdated(settings, lastBackupEnd(node), now) {
			if err = store.Annotate(ctx, node.SystemID, node.DataDir, settings); err == nil {
				last = annotation{settings, now}
			}
		}
		if err != nil && ctx.Err() == nil && err.Error() != said {
			said = err.Error()
			a.Log.Warn("cannot record the preloaded libraries with pgBackRest's newest backup", "error", err)
		}
		if !watch.Sleep(ctx, time.Minute, nil) {
			return
		}
	}
}

// annotation is what pgBackRest's newest backup was last known to have, and when.
type annotation struct {
	settings backup.Settings
	at       time.Time
}

// outdated allows for pgBackRest listing a backup some time after its end, and once an hour for what leaves no trace on this node.
func (a annotation) outdated(settings backup.Settings, backupEnded, now time.Time) bool {
	return !maps.Equal(a.settings, settings) || a.at.Before(backupEnded.Add(15*time.Minute)) || now.Sub(a.at) > time.Hour
}

// lastBackupEnd goes by the file that PostgreSQL leaves in pg_wal at the end of a backup.
func lastBackupEnd(node Node) (ended time.Time) {
	entries, _ := os.ReadDir(node.WALFile(""))
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".backup") {
			continue
		}
		if info, err := entry.Info(); err == nil && info.ModTime().After(ended) {
			ended = info.ModTime()
		}
	}
	return ended
}
