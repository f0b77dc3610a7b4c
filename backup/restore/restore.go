package restore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
)

// Into restores to dir, which must be empty or absent. It leaves a recovered,
// durable and stopped data directory that `pg_ctl start` runs safely beside the
// original: it listens only on a socket that its owner can reach, and archives
// nothing, replicates nothing and runs no extension's workers. After a failure
// other than [ErrKept], dir is as it was.
func Into(ctx context.Context, source backup.Source, dir string, options Options) (Result, error) {
	j, err := newJob(source, dir, options)
	if err != nil {
		return Result{}, err
	}
	defer j.closeLog()
	server, err := j.run(ctx)
	if err == nil {
		if j.Timeline == 0 {
			err = j.disableSubscriptions(ctx)
		}
		err = errors.Join(err, server.Stop(ctx))
	}
	if err == nil {
		j.result.SocketDir, err = socketAlias(j.dir)
	}
	switch {
	case err == nil:
		return j.result, nil
	case j.recovered && ctx.Err() == nil:
		return j.result, fmt.Errorf("%w in %s, but %w", ErrKept, j.dir, err)
	}
	return j.result, errors.Join(err, j.undo())
}

// DryRun makes every check of [Into] that needs nothing copied, and changes nothing. Its result says what would be read.
func DryRun(ctx context.Context, source backup.Source, dir string, options Options) (Result, error) {
	j, err := newJob(source, dir, options)
	if err != nil {
		return Result{}, err
	}
	err = j.check(ctx)
	return j.result, err
}

// job is one restore.
type job struct {
	Options
	destination
	source  backup.Source
	plan    backup.Plan
	summary backup.Summary
	// present is the timeline that the database is on, which the plan need not follow.
	present backup.Timeline
	result  Result
	room    room
	limiter *rate.Limiter
	feed    *feed
	log     *os.File
	// extracted is set once every file of the backup has matched its checksum.
	extracted bool
	// extractErr is set if one did not.
	extractErr error
	// unloaded are the original's libraries that this host cannot load.
	unloaded []string
	// recovered is set once the copy is whole, durable and in its place.
	recovered bool
	// databases are the names that the copy may have.
	databases []string
	// abort ends the work on the staging directory, with a cause.
	abort context.CancelCauseFunc
	// calls keeps the functions in Options from running at the same time.
	calls sync.Mutex
	// lapped is when the phase under way began.
	lapped time.Time
}

func newJob(source backup.Source, dir string, options Options) (*job, error) {
	switch root, owner := os.Geteuid() == 0, options.Owner; {
	case dir == "":
		return nil, errors.New("no directory to restore into was named")
	case root && (owner == nil || owner.UID == 0):
		return nil, errors.New("PostgreSQL does not run as root; name the user who is to own the copy, or restore as that user")
	case !root && owner != nil && owner.UID != os.Geteuid():
		return nil, fmt.Errorf("only root can restore for another user (%d)", owner.UID)
	case !root:
		options.Owner = nil
	}
	dir, err := filepath.Abs(dir)
	return &job{Options: options, destination: destination{dir: dir}, source: source, limiter: newLimiter(options.RateLimit)}, err
}

// run restores, and returns the copy running and known to answer.
func (j *job) run(ctx context.Context) (*pgbin.Scratch, error) {
	j.lapped = time.Now()
	if err := j.prepare(ctx); err != nil {
		return nil, err
	}
	data := filepath.Join(j.dir, stagingDir, "data")
	err := j.build(ctx, data)
	for _, detour := range j.plan.Summary().Detours {
		j.warn(errors.New(detour))
	}
	if err != nil {
		return nil, err
	}
	j.progress(Start, 0, 0)
	if err := j.mark(data); err != nil {
		return nil, err
	}
	if err := errors.Join(syncTree(ctx, data, 16), j.settleTablespaces(ctx, data)); err != nil {
		return nil, err
	}
	if err := j.publish(data); err != nil {
		return nil, err
	}
	j.recovered = true
	superusers, databases, err := logins(j.dir)
	if err != nil {
		return nil, err
	}
	j.databases = databases
	server, err := j.launch(j.dir, nil)
	if err != nil {
		return nil, err
	}
	if err := server.AwaitReady(ctx, postgres.Instance{DataDir: j.dir}.Accepting); err != nil {
		server.Kill()
		return nil, err
	}
	if err := j.logIn(ctx, superusers); err != nil {
		return nil, errors.Join(err, server.Stop(ctx))
	}
	j.result.Start = j.lap()
	return server, nil
}

// check makes every check that needs nothing copied.
func (j *job) check(ctx context.Context) (err error) {
	if err := requireEmpty(j.dir); err != nil {
		return err
	}
	if err := j.choosePlan(ctx); err != nil {
		return err
	}
	j.summary = j.plan.Summary()
	j.result.Summary, j.result.Bytes, j.result.Port = j.summary, j.summary.Backup.Bytes, port
	if size := j.summary.SegmentBytes; size < 1<<20 || size&(size-1) != 0 {
		return fmt.Errorf("%w: backup %s gives a WAL segment size of %d", backup.ErrDamaged, j.summary.Backup.ID, size)
	}
	if j.result.Timeline, err = j.newTimeline(); err != nil {
		return err
	}
	if j.feed, err = newFeed(j, filepath.Join(j.dir, stagingDir)); err != nil {
		return err
	}
	if err := j.findPrograms(ctx); err != nil {
		return err
	}
	j.result.BinDir = j.BinDir
	// How much replay makes the database grow is not known, so space is checked
	// again with every segment.
	_, j.room.dir = missingDirs(j.dir)
	spooled := int64(min(len(j.feed.segments), cap(j.feed.ahead))+4) * j.summary.SegmentBytes
	return j.room.check(j.bytesInside() + spooled)
}

// prepare checks, and claims the directory.
func (j *job) prepare(ctx context.Context) (err error) {
	if err := j.check(ctx); err != nil {
		return err
	}
	staging := filepath.Join(j.dir, stagingDir)
	if err := j.claim(); err != nil {
		return err
	}
	if err := j.claimTablespaces(); err != nil {
		return err
	}
	if err := j.command(ctx, staging, "pg_controldata", "--version").Run(); err != nil {
		return fmt.Errorf("the copy's owner must be able to enter %s and run the programs in %s: %w", j.dir, j.BinDir, err)
	}
	if j.log, err = j.create(filepath.Join(j.dir, logFile)); err != nil {
		return err
	}
	j.made = append(j.made, j.log.Name())
	if j.Planned != nil {
		j.Planned(j.summary)
	}
	if j.result.Left {
		j.warn(OtherTimeline(j.summary.Timeline))
	}
	return nil
}

// build extracts and recovers the copy, with WAL fetched alongside.
func (j *job) build(ctx context.Context, data string) error {
	ctx, j.abort = context.WithCancelCause(ctx)
	var group sync.WaitGroup
	defer group.Wait()
	defer j.abort(nil)
	background := func(work func() error) {
		group.Go(func() {
			if err := work(); err != nil {
				j.abort(err)
			}
		})
	}
	background(func() error { return j.feed.run(ctx) })
	if err := j.extract(ctx, data); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	j.result.Fetch = j.lap()
	// The disk is idle during replay, and most pages will not change again.
	background(func() error { return syncTree(ctx, data, 2) })
	if err := j.replay(ctx, data); err != nil {
		return j.explainReplay(err)
	}
	end, err := j.settleTimeline(data)
	if err != nil {
		return err
	}
	if j.feed.unfinished() {
		return fmt.Errorf("%w: recovery ended early, at %s: %s", backup.ErrDamaged, end.LSN, pgbin.Complaints(j.log.Name()))
	}
	group.Wait()
	if err := cmp.Or(context.Cause(ctx), j.proveArrival(ctx, end.LSN)); err != nil {
		return err
	}
	j.result.End, j.result.Reached = end, j.feed.survey.reached
	j.result.WALBytes = int64(end.LSN - j.summary.Backup.Start.LSN)
	j.progress(Replay, j.feed.bytes(), j.feed.bytes())
	j.result.Replay = j.lap()
	return nil
}

// mark records what the directory is, for people and against agents.
func (j *job) mark(data string) error {
	text, err := json.Marshal(struct {
		Version    int             `json:"version"`
		Repository string          `json:"repository"`
		Backup     backup.ID       `json:"backup"`
		End        backup.Position `json:"end"`
		Reached    time.Time       `json:"reached,omitzero"`
	}{MarkerVersion, j.summary.Repository, j.summary.Backup.ID, j.result.End, j.result.Reached})
	if err != nil {
		return err
	}
	return j.writeFile(filepath.Join(data, MarkerFile), string(text)+"\n")
}

func (j *job) warn(err error) {
	j.calls.Lock()
	defer j.calls.Unlock()
	fmt.Fprintln(j.log, "warning:", err)
	if j.Warn != nil {
		j.Warn(err)
	}
}

func (j *job) lap() time.Duration {
	began := j.lapped
	j.lapped = time.Now()
	return j.lapped.Sub(began)
}

func (j *job) progress(phase string, done, total int64) {
	j.calls.Lock()
	defer j.calls.Unlock()
	if j.Progress != nil {
		j.Progress(phase, done, total)
	}
}

func (j *job) closeLog() {
	if j.log != nil {
		_ = j.log.Close()
	}
}
