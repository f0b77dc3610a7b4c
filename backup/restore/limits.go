package restore

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"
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
