package archiver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	auditEvery = time.Hour
	// auditRetry is the pause after an audit that could not read the repository.
	auditRetry = 2 * time.Second
	// mendPatience is how long mending may keep damage from being reported.
	mendPatience = 15 * time.Second
)

// audit is one check of a repository. It runs beside the stream, since mending may take long.
type audit struct {
	began time.Time
	// backedUp and doubted are what the cluster said of the repository then, and end is where the log ended.
	backedUp, doubted time.Time
	end               backup.LSN
	// patient is set if no commit need have been archived since the backup.
	patient bool
	// verdicts is closed when the audit is over.
	verdicts chan verdict
	// failure and flaws are of the last verdict.
	failure error
	flaws   flaws
}

type verdict struct {
	backup.Catalog
	err error
}

// Listed has the primary check a repository at once if somebody's listing shows other flaws than it knows of.
func (a *Archiver) Listed(name model.RepositoryName, catalog backup.Catalog) {
	a.listed.Store(name, flawsOf(catalog))
}

// flaws counts what is wrong with a repository.
type flaws struct{ gaps, damage int }

func flawsOf(catalog backup.Catalog) flaws { return flaws{len(catalog.Gaps), len(catalog.Damage)} }

// keepAudited has the primary check, once it has caught up, that the repository can
// be restored to the present, and mend what it can.
func (s *stream) keepAudited(ctx context.Context, node Node) error {
	if s.audit.verdicts != nil {
		select {
		case v, more := <-s.audit.verdicts:
			if more {
				s.judge(v)
			} else {
				s.audit.verdicts = nil
			}
		default:
		}
		return s.audit.failure
	}
	backedUp := node.Archiving.BackedUp[s.name]
	if !node.Primary || backedUp.IsZero() {
		return nil
	}
	known, laterWAL := s.AsOf.Equal(backedUp), s.awaited != 0 && s.next > s.awaited
	listed, found := s.listed.LoadAndDelete(s.name)
	age, doubted := time.Since(s.audit.began), node.Archiving.Doubted
	due := !known || laterWAL || age > auditEvery || !doubted.Equal(s.audit.doubted) || found && listed != s.audit.flaws
	if s.audit.failure != nil {
		due = age > auditRetry
	}
	if due {
		s.settings.renew()
		verdicts := make(chan verdict, 2)
		s.audit = audit{
			began: time.Now(), backedUp: backedUp, doubted: doubted, end: node.End.LSN, verdicts: verdicts,
			patient: !known || s.awaited != 0 && !laterWAL, failure: s.audit.failure,
		}
		archive, lineage := s.archive, s.lineage
		s.audits.Go(func() { s.check(ctx, node, archive, lineage, verdicts) })
	}
	return s.audit.failure
}

// check uses nothing of the stream that changes.
func (s *stream) check(ctx context.Context, node Node, archive *repository.Archive, lineage backup.Lineage, verdicts chan<- verdict) {
	defer close(verdicts)
	meanwhile, cancel := context.WithCancel(ctx)
	reported := make(chan struct{})
	go func() {
		defer close(reported)
		if watch.Sleep(meanwhile, mendPatience, nil) {
			limited, cancel := context.WithTimeout(meanwhile, time.Minute)
			defer cancel()
			if catalog, err := archive.Catalog(limited, lineage); meanwhile.Err() == nil {
				verdicts <- verdict{catalog, err}
			}
		}
	}()
	var checked repository.Checked
	repositories, err := s.repositories(node)
	if err == nil {
		checked, err = repositories.Check(ctx, s.name, node.SystemID, lineage, node.WALFile(""))
	}
	if len(checked.Mended) > 0 {
		s.Log.Warn("damage in a repository is mended", "repository", s.name, "objects", len(checked.Mended), "first", checked.Mended[0])
	}
	cancel()
	<-reported
	verdicts <- verdict{checked.Catalog, err}
}

func (s *stream) judge(v verdict) {
	if s.audit.failure = v.err; v.err != nil {
		return
	}
	s.AsOf, s.Broken, s.Damage, s.awaited, s.audit.flaws = s.audit.backedUp, "", "", 0, flawsOf(v.Catalog)
	var last backup.Damage
	if n := len(v.Damage); n > 0 {
		if last, s.Damage = v.Damage[n-1], v.Damage[0].String(); n > 1 {
			s.Damage += fmt.Sprintf(", and %d more", n-1)
		}
	}
	switch err := CheckRestorable(v.Catalog); {
	case last.Backup != "" && (len(v.Backups) == 0 || last.Backup >= v.Backups[len(v.Backups)-1].ID):
		s.Broken = "its newest is damaged: " + last.String()
	case err != nil && !errors.Is(err, ErrNoWindow):
		s.Broken = err.Error()
	case v.Backups[len(v.Backups)-1].Start.LSN < s.clean:
		s.Broken = s.conflict
	case err != nil && s.audit.patient:
		// A first backup has no window until a later commit is archived.
		s.awaited = s.audit.end
	case err != nil:
		s.Broken = err.Error()
	}
}
