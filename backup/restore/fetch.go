package restore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"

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
