package restore

import (
	"errors"
	"io"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
)

var errAtTarget = errors.New("at the target")

// survey reads the WAL before PostgreSQL does. It ends the WAL at the target, so
// that there is exactly one place at which recovery may finish, and it keeps new
// tablespaces inside the data directory: replayed as they are, they would be
// written over those of a live instance on the same host.
type survey struct {
	target       backup.Target
	base         backup.Backup
	segmentBytes int64
	slack        time.Duration
	decoder      xlog.Decoder
	// patches have yet to be applied.
	patches []xlog.Patch

	// last and end are the bounds of the last record to replay.
	last, end backup.LSN
	// arrived is set once the first record beyond the target has been seen, which begins at beyond.
	arrived bool
	beyond  backup.LSN
	// prepared is set by a prepared transaction, whose record is read again later.
	prepared bool
	// reached is the time of the last commit to replay, and latest that of the
	// newest record to replay that has one.
	reached, latest time.Time
	// silence is the last long stretch with no transaction, up to the first beyond
	// the target. It begins at zero if it began before the backup.
	silence struct{ from, to time.Time }
}

func newSurvey(target backup.Target, summary backup.Summary, slack time.Duration) *survey {
	s := &survey{target: target, base: summary.Backup, segmentBytes: summary.SegmentBytes, slack: slack}
	// So much of a record holds all that is read of it, and a tablespace's whole.
	s.decoder = xlog.Decoder{Visit: s.visit, Keep: 2048}
	return s
}

// segment reads the next segment, which begins at start.
func (s *survey) segment(start backup.LSN, file io.ReaderAt) error {
	switched, err := s.decoder.ReadSegment(file, start, wal.SegmentSize(s.segmentBytes))
	if errors.Is(err, errAtTarget) {
		return nil
	} else if switched {
		s.end = start + backup.LSN(s.segmentBytes)
	}
	return err
}

// mayCreateTablespace reports whether the record under way may need a patch.
func (s *survey) mayCreateTablespace() bool {
	r, pending := s.decoder.Pending()
	return pending && (r.Kind() == xlog.Unknown || r.Kind() == xlog.CreateTablespace)
}

func (s *survey) visit(r xlog.Record) error {
	kind := r.Kind()
	if s.beyondTarget(r, kind) {
		s.arrived, s.beyond = true, r.Start
		if kind == xlog.Commit || kind == xlog.Abort {
			s.noteSilence(r.Time())
		}
		// A record of no length is the end of WAL. One that began in an earlier
		// segment ends it anyway, because this segment is then withheld.
		if size := backup.LSN(s.segmentBytes); r.Start/size == (r.End-1)/size {
			s.patches = append(s.patches, xlog.Patch{At: r.Start, Bytes: make([]byte, 4)})
		}
		return errAtTarget
	}
	s.last, s.end = r.Start, r.End
	switch kind {
	case xlog.Commit:
		stamp := r.Time()
		s.noteSilence(stamp)
		s.reached, s.latest = stamp, later(s.latest, stamp)
	case xlog.Abort, xlog.RestorePoint:
		s.latest = later(s.latest, r.Time())
	case xlog.Prepare:
		s.prepared = true
	case xlog.CreateTablespace:
		patches, err := r.InPlace()
		s.patches = append(s.patches, patches...)
		return err
	}
	return nil
}

func (s *survey) beyondTarget(r xlog.Record, kind xlog.Kind) bool {
	switch {
	case s.target.LSN != 0:
		return r.Start >= s.target.LSN
	case s.target.Name != "":
		name, ok := r.PointName()
		return ok && r.Start >= s.base.Stop.LSN && name == s.target.Name
	case kind == xlog.Commit || kind == xlog.Abort:
		return !s.target.Time.IsZero() && r.Start >= s.base.Start.LSN && r.Time().After(s.target.Time)
	}
	return false
}

func (s *survey) noteSilence(until time.Time) {
	since := s.reached
	if since.IsZero() {
		since = s.base.Started
	}
	if until.Sub(since) > s.slack {
		s.silence.from, s.silence.to = s.reached, until
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
