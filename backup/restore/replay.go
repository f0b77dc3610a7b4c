package restore

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
)

// gate is the restore_command: one shell and no other process. It names a file
// on descriptor 3 and waits for a line on 4. Status 1 then sends PostgreSQL to
// pg_wal, where the file is if the restore has it. With no line, because a fetch
// failed or this process died, a status above 125 makes recovery fail instead of
// finishing early.
const gate = "echo %f >&3 && read -r line <&4 && exit 1; exit 255"

// tuning makes PostgreSQL replay fast. Nothing is synced or checkpointed, since
// an interrupted restore is thrown away.
func (j *job) tuning() map[string]string {
	memory := availableMemory()
	buffers := min(max(min(memory/8, j.feed.bytes()*2), 16<<20), 8<<30)
	settings := map[string]string{
		"restore_command":          gate,
		"recovery_target_timeline": strconv.Itoa(int(j.summary.Timeline)),
		"hot_standby":              "off",
		"fsync":                    "off",
		"shared_buffers":           fmt.Sprintf("%dkB", buffers>>10),
		"checkpoint_timeout":       "1d",
		// Only a prepared transaction keeps this much in pg_wal.
		"max_wal_size":  "64GB",
		"wal_recycle":   "off",
		"wal_init_zero": "off",
		// Another core cleans buffers for the one that replays.
		"bgwriter_delay":             "10ms",
		"bgwriter_lru_maxpages":      "100000",
		"bgwriter_lru_multiplier":    "4",
		"allow_in_place_tablespaces": "on",
		"recovery_prefetch":          "try",
		"maintenance_io_concurrency": "64",
		"wal_decode_buffer_size":     "2MB",
	}
	if j.summary.Backup.Bytes < memory/2 {
		// The files just written are in the kernel's cache, so hints only cost.
		settings["recovery_prefetch"] = "off"
	}
	return settings
}

// replay recovers the directory, and leaves it shut down but not yet synced.
func (j *job) replay(ctx context.Context, dir string) error {
	if err := j.writeFile(filepath.Join(dir, "recovery.signal"), ""); err != nil {
		return err
	}
	requests, theirRequests, err := os.Pipe()
	if err != nil {
		return err
	}
	defer requests.Close()
	theirAnswers, answers, err := os.Pipe()
	if err != nil {
		return errors.Join(err, theirRequests.Close())
	}
	defer answers.Close()
	server, err := j.launch(dir, j.tuning(), theirRequests, theirAnswers)
	_, _ = theirRequests.Close(), theirAnswers.Close()
	if err != nil {
		return err
	}
	var group sync.WaitGroup
	group.Go(func() {
		if err := j.answer(requests, answers, filepath.Join(dir, "pg_wal")); err != nil {
			j.abort(err)
		}
		_ = answers.Close()
	})
	if err = server.AwaitReady(ctx, postgres.Instance{DataDir: dir}.Accepting); err == nil {
		err = server.Stop(ctx)
	}
	if err != nil {
		j.abort(err)
	}
	server.Kill()
	_ = requests.Close()
	group.Wait()
	return context.Cause(ctx)
}

func (j *job) answer(requests, answers *os.File, walDir string) error {
	for names := bufio.NewScanner(requests); names.Scan(); {
		if err := j.feed.deliver(names.Text(), walDir); err != nil {
			return err
		}
		if _, err := answers.WriteString("\n"); err != nil {
			return err
		}
	}
	return nil
}

// proveArrival fails unless the WAL reached the target, and PostgreSQL replayed
// exactly the WAL up to there.
func (j *job) proveArrival(ctx context.Context, ended backup.LSN) error {
	found, last := j.feed.survey, j.feed.segments[len(j.feed.segments)-1]
	if ended != found.end {
		return fmt.Errorf("%w: recovery ended at %s instead of %s: %s", backup.ErrDamaged, ended, found.end, pgbin.Complaints(j.log.Name()))
	}
	switch target, newest := j.Target, later(found.latest, j.summary.Backup.Finished); {
	case found.arrived:
	case target.Name != "":
		return fmt.Errorf("%w: no restore point %q lies between backup %s and the end of the archive, at %s",
			backup.ErrUnreachable, target.Name, j.summary.Backup.ID, ended)
	case target.LSN > last.start+backup.LSN(j.summary.SegmentBytes):
		return fmt.Errorf("%w: the archive ends at %s, before %s", backup.ErrUnreachable, ended, target.LSN)
	case target.Time.After(newest) && !j.inWindow(ctx, target.Time):
		return fmt.Errorf("%w: the archive ends with %s and holds nothing later than %s, but the target is %s; "+
			"check that WAL is being archived", backup.ErrUnreachable, last.name, stamp(newest), stamp(target.Time))
	}
	return nil
}

// inWindow reports whether the source knows its archive to be whole at a time
// after the last transaction, as that of an idle database may be.
func (j *job) inWindow(ctx context.Context, moment time.Time) bool {
	catalog, err := j.source.Catalog(ctx, j.Target.Lineage)
	return err == nil && slices.ContainsFunc(catalog.Windows, func(w backup.Window) bool { return w.Holds(moment) })
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
