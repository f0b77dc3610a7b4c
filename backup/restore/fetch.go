package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"github.com/failoverd/failoverd/backup"
)

// extract writes the base backup and all else that recovery begins with.
func (j *job) extract(ctx context.Context, data string) error {
	if err := j.mkdir(data); err != nil {
		return err
	}
	j.progress(Fetch, 0, j.summary.Backup.Bytes)
	if err := j.plan.Extract(ctx, data, j.extractOptions()); err != nil {
		if errors.Is(err, backup.ErrDamaged) || errors.Is(err, backup.ErrNotFound) {
			j.extractErr = err
		}
		return fmt.Errorf("extract backup %s: %w", j.summary.Backup.ID, err)
	}
	j.extracted = true
	if err := j.confine(data); err != nil {
		return err
	}
	settings, err := j.ownSettings(ctx, data)
	if err != nil {
		return err
	}
	if err := j.isolate(data, settings); err != nil {
		return err
	}
	return j.prepareTimeline(ctx, filepath.Join(data, "pg_wal"))
}

func (j *job) extractOptions() backup.ExtractOptions {
	const checkEvery = 64 << 20
	var mutex sync.Mutex
	var done int64
	options := backup.ExtractOptions{
		Workers: min(runtime.GOMAXPROCS(0), extractors),
		Owner:   j.Owner, Tablespaces: j.tablespaceDirs(),
		Progress: func(bytes int64) {
			mutex.Lock()
			defer mutex.Unlock()
			done += bytes
			j.progress(Fetch, min(done, j.summary.Backup.Bytes), j.summary.Backup.Bytes)
			if done/checkEvery == (done-bytes)/checkEvery {
				return
			}
			// Something else may be filling the same disk.
			if err := j.room.check(0); err != nil {
				j.abort(err)
			}
		},
		Warn: j.warn,
	}
	if j.RateLimit > 0 {
		options.Throttle = j.throttle
	}
	return options
}

// fetchWAL makes a file of the archive's. Its size is checked unless that is zero.
func (j *job) fetchWAL(ctx context.Context, name, path string, size int64) error {
	if err := j.throttle(ctx, int(size)); err != nil {
		return err
	}
	file, err := j.create(path)
	if err != nil {
		return err
	}
	if err := errors.Join(j.plan.FetchWAL(ctx, name, file), file.Close()); err != nil {
		return fmt.Errorf("fetch WAL file %s: %w", name, err)
	}
	info, err := os.Stat(path)
	if err == nil && size != 0 && info.Size() != size {
		return fmt.Errorf("%w: WAL segment %s has %d bytes instead of %d", backup.ErrDamaged, name, info.Size(), size)
	}
	return err
}

// room watches the free space of the file system that holds dir.
type room struct {
	dir string
	// shared leaves enough for a live database on the same file system.
	shared bool
	// others are directories on other file systems, which need only their reserve.
	others []string
}

// check fails unless more bytes can be written with a reserve left.
func (r room) check(more int64) error {
	for _, dir := range r.others {
		if err := (room{dir: dir}).check(0); err != nil {
			return err
		}
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(r.dir, &stat); err != nil {
		return fmt.Errorf("read the free space of %s: %w", r.dir, err)
	}
	block := int64(stat.Bsize) //nolint:unconvert // its type differs between systems
	free, reserve := int64(stat.Bavail)*block, int64(32<<20)
	if r.shared {
		reserve = max(reserve, min(int64(stat.Blocks)*block/10, 4<<30))
	}
	if free < more+reserve {
		return fmt.Errorf("not enough free space in %s: it has %d MiB, and the restore needs %d MiB more with %d MiB to spare; "+
			"free some or use another directory",
			r.dir, free>>20, more>>20, reserve>>20)
	}
	return nil
}

// newLimiter bounds bytes a second. Its burst, of 50 ms, is just enough to make up for late timers.
func newLimiter(perSecond int64) *rate.Limiter {
	if perSecond <= 0 {
		return rate.NewLimiter(rate.Inf, math.MaxInt)
	}
	return rate.NewLimiter(rate.Limit(perSecond), max(1, int(perSecond/20)))
}

// throttle waits until the rate limit allows some more bytes.
func (j *job) throttle(ctx context.Context, bytes int) (err error) {
	for ; bytes > 0 && err == nil; bytes -= j.limiter.Burst() {
		err = j.limiter.WaitN(ctx, min(bytes, j.limiter.Burst()))
	}
	return cmp.Or(context.Cause(ctx), err)
}
