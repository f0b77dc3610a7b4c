package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/wal"
)

const (
	// Each fetcher of WAL and each extractor holds an object, and for a while they
	// all run together. Their numbers bound memory when nothing compresses.
	fetchers   = 3
	extractors = 4
	// spoolBytes of WAL are fetched ahead of replay.
	spoolBytes = 128 << 20
)

// feed fetches and surveys segments ahead of replay, in a spool directory, and
// moves each into pg_wal when PostgreSQL asks for it.
type feed struct {
	job      *job
	survey   *survey
	segments []segment
	spool    string
	// ahead holds a token for each segment in the spool.
	ahead chan struct{}
	// ready gives the segments in order, and is closed after the last to replay, or
	// with err set.
	ready chan handover
	err   error

	// The segments from pruned up to delivered are in pg_wal.
	pruned, delivered int
	// Recovery reads the backup's checkpoint before it goes back to replay.
	replaying bool
}

type segment struct {
	name  string
	start backup.LSN
}

type handover struct {
	index int
	// PostgreSQL reads nothing before obsolete once it has asked for this segment.
	obsolete backup.LSN
}

func spoolDepth(segmentBytes int64) int { return int(min(max(spoolBytes/segmentBytes, 3), 32)) }

func newFeed(j *job, spool string) (*feed, error) {
	depth := spoolDepth(j.summary.SegmentBytes)
	f := &feed{
		job: j, survey: newSurvey(j.Target, j.summary, cmp.Or(j.slack, heartbeatSlack)), spool: spool,
		ahead: make(chan struct{}, depth), ready: make(chan handover, depth),
	}
	size := wal.SegmentSize(j.summary.SegmentBytes)
	for _, name := range j.summary.Segments() {
		if !wal.IsSegment(name) {
			return nil, fmt.Errorf("the plan lists %q, which is not a WAL segment", name)
		}
		next := segment{name, size.Start(size.Number(name))}
		if n := len(f.segments); n > 0 && f.segments[n-1].start+backup.LSN(size) != next.start {
			return nil, fmt.Errorf("%w: WAL is missing between %s and %s", backup.ErrUnreachable, f.segments[n-1].name, name)
		}
		f.segments = append(f.segments, next)
	}
	if len(f.segments) == 0 {
		return nil, fmt.Errorf("%w: backup %s has no WAL", backup.ErrUnreachable, j.summary.Backup.ID)
	}
	return f, nil
}

// run returns when every segment to replay is in the spool or has passed through it.
func (f *feed) run(ctx context.Context) error {
	defer close(f.ready)
	ctx, cancel := context.WithCancel(ctx)
	var group sync.WaitGroup
	defer group.Wait()
	defer cancel()
	fetches := make(chan chan error, cap(f.ahead))
	group.Go(func() { f.fetchAll(ctx, fetches) })
	f.err = f.surveyAll(ctx, fetches)
	return f.err
}

// fetchAll sends the outcome of each fetch in the order of the segments, so that
// a failure beyond the target is never looked at.
func (f *feed) fetchAll(ctx context.Context, fetches chan<- chan error) {
	var group errgroup.Group
	group.SetLimit(fetchers)
	defer func() { _ = group.Wait() }()
	for _, each := range f.segments {
		select {
		case f.ahead <- struct{}{}:
		case <-ctx.Done():
			return
		}
		outcome := make(chan error, 1)
		fetches <- outcome
		group.Go(func() error {
			outcome <- f.job.fetchWAL(ctx, each.name, filepath.Join(f.spool, each.name), f.job.summary.SegmentBytes)
			return nil
		})
	}
}

func (f *feed) surveyAll(ctx context.Context, fetches <-chan chan error) error {
	var held []handover
	var obsolete backup.LSN
	for i, each := range f.segments {
		select {
		case outcome := <-fetches:
			if err := <-outcome; err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if !f.survey.prepared {
			obsolete = f.survey.last
		}
		if err := f.surveySegment(each); err != nil {
			return fmt.Errorf("%w: WAL segment %s: %w", backup.ErrDamaged, each.name, err)
		}
		if err := f.applyPatches(); err != nil {
			return err
		}
		if !f.survey.arrived || f.survey.beyond >= each.start {
			held = append(held, handover{i, obsolete})
		}
		// The next segment may complete a record whose patch falls in this one.
		keep := 0
		if !f.survey.arrived && i+1 < len(f.segments) && f.survey.mayCreateTablespace() {
			keep = 1
		}
		for ; len(held) > keep; held = held[1:] {
			f.ready <- held[0]
		}
		if f.survey.arrived {
			break
		}
	}
	return nil
}

func (f *feed) surveySegment(each segment) error {
	file, err := os.Open(filepath.Join(f.spool, each.name))
	if err != nil {
		return err
	}
	defer file.Close()
	return f.survey.segment(each.start, file)
}

func (f *feed) applyPatches() error {
	for _, each := range f.survey.patches {
		in := f.segments[int64(each.At-f.segments[0].start)/f.job.summary.SegmentBytes]
		file, err := os.OpenFile(filepath.Join(f.spool, in.name), os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = file.WriteAt(each.Bytes, int64(each.At-in.start))
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	f.survey.patches = nil
	return nil
}

// deliver returns once the named file is in walDir, or is known not to be part
// of this restore.
func (f *feed) deliver(name, walDir string) error {
	wanted, listed := slices.BinarySearchFunc(f.segments, name, func(s segment, name string) int { return strings.Compare(s.name, name) })
	if !listed {
		return nil
	}
	f.replaying = f.replaying || f.segments[wanted].start <= f.job.summary.Backup.Start.LSN
	for f.delivered <= wanted {
		next, more := <-f.ready
		if !more {
			return f.err
		}
		file := f.segments[next.index].name
		if err := os.Rename(filepath.Join(f.spool, file), filepath.Join(walDir, file)); err != nil {
			return err
		}
		f.delivered++
		if f.replaying {
			if err := f.prune(walDir, next.obsolete); err != nil {
				return err
			}
		}
		<-f.ahead
		if err := f.job.room.check(0); err != nil {
			return err
		}
	}
	f.job.progress(Replay, int64(wanted)*f.job.summary.SegmentBytes, f.bytes())
	return nil
}

// prune removes replayed segments, most before they ever reach the disk. That
// does the work of checkpoints, which a recovery that is never resumed can skip.
func (f *feed) prune(walDir string, obsolete backup.LSN) error {
	for ; f.segments[f.pruned].start+backup.LSN(f.job.summary.SegmentBytes) <= obsolete; f.pruned++ {
		if err := os.Remove(filepath.Join(walDir, f.segments[f.pruned].name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (f *feed) bytes() int64 { return int64(len(f.segments)) * f.job.summary.SegmentBytes }

// unfinished reports whether PostgreSQL has left a segment that it should have
// asked for. If not, the survey is complete.
func (f *feed) unfinished() bool {
	_, more := <-f.ready
	return more
}
