package restore

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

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
		return fmt.Errorf("not enough free space in %s: it has %d MiB, and the restore needs %d MiB more with %d MiB to spare; free some or use another directory",
			r.dir, free>>20, more>>20, reserve>>20)
	}
	return nil
}

// pacer spreads bytes over time. With a rate of zero it never waits.
type pacer struct {
	rate  int64
	mutex sync.Mutex
	due   time.Time
}

func (p *pacer) wait(ctx context.Context, bytes int) error {
	if p.rate <= 0 {
		return context.Cause(ctx)
	}
	// The credit for time not used is just enough to make up for late timers.
	const credit = 50 * time.Millisecond
	p.mutex.Lock()
	p.due = later(p.due, time.Now().Add(-credit)).Add(time.Duration(float64(bytes) / float64(p.rate) * float64(time.Second)))
	delay := time.Until(p.due)
	p.mutex.Unlock()
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
