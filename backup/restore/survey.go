package restore

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/failoverd/failoverd/backup"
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
	walker       walker
	buffer       []byte
	// patches have yet to be applied.
	patches []patch

	// last and end are the bounds of the last record to replay.
	last, end backup.LSN
	// arrived is set once the first record beyond the target has been seen.
	arrived bool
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
	s.walker.visit = s.visit
	s.buffer = make([]byte, 256<<10)
	return s
}

// segment reads the next segment, which begins at start.
func (s *survey) segment(start backup.LSN, file io.ReaderAt) error {
	var pageBytes int
	for offset := int64(0); offset < s.segmentBytes; offset += int64(len(s.buffer)) {
		if _, err := file.ReadAt(s.buffer, offset); err != nil {
			return err
		}
		if offset == 0 {
			if pageBytes = int(native.Uint32(s.buffer[36:])); pageBytes < keptBytes || len(s.buffer)%pageBytes != 0 {
				return fmt.Errorf("its header gives a page size of %d", pageBytes)
			}
		}
		for at := 0; at < len(s.buffer); at += pageBytes {
			switched, err := s.walker.page(start+backup.LSN(offset)+backup.LSN(at), s.buffer[at:at+pageBytes])
			switch {
			case errors.Is(err, errAtTarget):
				return nil
			case err != nil:
				return err
			case switched:
				s.end = start + backup.LSN(s.segmentBytes)
				return nil
			}
		}
	}
	return nil
}

func (s *survey) visit(r *record) error {
	kind := r.kind()
	if s.beyondTarget(r, kind) {
		s.arrived = true
		if kind == commitRecord || kind == abortRecord {
			s.noteSilence(r.stamp())
		}
		// A record of no length is the end of WAL. One that began in an earlier
		// segment ends it anyway, because this segment is then withheld.
		if size := backup.LSN(s.segmentBytes); r.start/size == (r.end-1)/size {
			s.patches = append(s.patches, patch{r.start, make([]byte, 4)})
		}
		return errAtTarget
	}
	s.last, s.end = r.start, r.end
	switch kind {
	case commitRecord:
		stamp := r.stamp()
		s.noteSilence(stamp)
		s.reached, s.latest = stamp, later(s.latest, stamp)
	case abortRecord, restorePointRecord:
		s.latest = later(s.latest, r.stamp())
	case prepareRecord:
		s.prepared = true
	case tablespaceRecord:
		patches, err := r.inPlace()
		s.patches = append(s.patches, patches...)
		return err
	}
	return nil
}

func (s *survey) beyondTarget(r *record, kind recordKind) bool {
	switch {
	case s.target.LSN != 0:
		return r.start >= s.target.LSN
	case s.target.Name != "":
		if kind != restorePointRecord || r.start < s.base.Stop.LSN || len(r.data()) < 8 {
			return false
		}
		name, _, _ := bytes.Cut(r.data()[8:], []byte{0})
		return string(name) == s.target.Name
	case kind == commitRecord || kind == abortRecord:
		return !s.target.Time.IsZero() && r.start >= s.base.Start.LSN && r.stamp().After(s.target.Time)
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
