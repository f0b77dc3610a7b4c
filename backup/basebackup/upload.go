package basebackup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// uploadsAtOnce is how many parts may be on their way to one archive.
const uploadsAtOnce = 4

// upload is one archive's share of a backup. Its context ends when it fails.
type upload struct {
	archive *repository.Archive
	ctx     context.Context
	fail    context.CancelCauseFunc
	slots   chan struct{}
	parts   sync.WaitGroup
	// complete is set once the archive has the whole backup.
	complete bool

	mu       sync.Mutex
	calls    int
	answered time.Time
}

func (u *upload) alive() bool { return u.ctx.Err() == nil }

// do makes a call to the archive, and fails the upload if that fails.
func (u *upload) do(call func(context.Context) error) bool {
	if !u.alive() {
		return false
	}
	u.count(+1)
	defer u.count(-1)
	err := call(u.ctx)
	if err != nil {
		u.fail(err)
	}
	return err == nil
}

func (u *upload) count(change int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.calls == 0 || change < 0 {
		u.answered = time.Now()
	}
	u.calls += change
}

func (u *upload) silent() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.calls > 0 && time.Since(u.answered) > u.archive.Patience()
}

// uploads sends one backup to several archives. They go at the pace of the
// slowest, so one that stops answering is given up while another remains.
type uploads []*upload

// startUploads returns a function that ends them and waits until they have.
func startUploads(ctx context.Context, archives []*repository.Archive) (uploads, func()) {
	ctx, cancel := context.WithCancel(ctx)
	var all uploads
	for _, archive := range archives {
		u := &upload{archive: archive, slots: make(chan struct{}, uploadsAtOnce)}
		u.ctx, u.fail = context.WithCancelCause(ctx)
		all = append(all, u)
	}
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for watch.Sleep(ctx, 100*time.Millisecond, nil) {
			all.dropSilent()
		}
	})
	return all, func() {
		cancel()
		watcher.Wait()
		all.each(func(u *upload) { u.parts.Wait() })
	}
}

func (all uploads) dropSilent() {
	if !slices.ContainsFunc(all, func(u *upload) bool { return u.alive() && !u.silent() }) {
		return
	}
	for _, u := range all {
		if u.silent() {
			u.fail(fmt.Errorf("repository %s did not answer for %s, so the backup went on without it",
				u.archive.Repository(), u.archive.Patience()))
		}
	}
}

// each runs work for all uploads at once, and waits.
func (all uploads) each(work func(*upload)) {
	var running sync.WaitGroup
	for _, u := range all {
		running.Go(func() { work(u) })
	}
	running.Wait()
}

// send starts to store a part in every archive.
func (all uploads) send(name string, data []byte) error {
	all.each(func(u *upload) {
		select {
		case <-u.ctx.Done():
		case u.slots <- struct{}{}:
			u.parts.Go(func() {
				u.do(func(ctx context.Context) error { return u.archive.Ensure(ctx, name, data) })
				<-u.slots
			})
		}
	})
	return all.err()
}

// errNoArchive says that every upload has failed, each for its own reason.
var errNoArchive = errors.New("no repository is left")

func (all uploads) err() error {
	if slices.ContainsFunc(all, (*upload).alive) {
		return nil
	}
	return errNoArchive
}
