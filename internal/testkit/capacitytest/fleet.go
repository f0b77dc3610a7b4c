// Package capacitytest has small stateful fakes of EC2 Auto Scaling, ECS and
// Kubernetes, written from their API references. Their instances take time to
// start, their lists come in pages, and they can throttle, refuse and hang.
package capacitytest

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// The names by which the fakes know their one workload.
const (
	Name    = "web"
	Cluster = "shop"
)

// NoRoom is in what every fake says when it cannot start more.
const NoRoom = "there is no room"

// Fleet is the instances of one workload.
type Fleet struct {
	Faults

	mu    sync.Mutex
	size  model.Size
	delay time.Duration
	limit int
	// readyAt has a time for each instance that has been started.
	readyAt []time.Time
	version int
}

// NewFleet returns one that is ready at a size. Each later instance takes delay to be.
func NewFleet(size model.Size, delay time.Duration) *Fleet {
	return &Fleet{size: size, delay: delay, readyAt: make([]time.Time, size.Desired), version: 1}
}

// Size is what it is set to.
func (f *Fleet) Size() model.Size {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.size
}

// Ready counts the instances that have finished starting.
func (f *Fleet) Ready() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ready()
}

// Stuck reports whether its limit keeps it from its size.
func (f *Fleet) Stuck() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.stuck()
}

// Autoscale asks for a count as an autoscaler does: within the bounds.
func (f *Fleet) Autoscale(count int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	size := f.size
	size.Desired = count
	f.set(clamped(size))
}

// Limit keeps it from starting more than so many, as a quota does. Zero lifts that.
func (f *Fleet) Limit(most int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.limit = most
	f.set(f.size)
}

func clamped(size model.Size) model.Size {
	if size.Bounded {
		size.Desired = min(max(size.Desired, size.Min), size.Max)
	}
	return size
}

func (f *Fleet) set(size model.Size) {
	f.size, f.readyAt = size, f.readyAt[:min(len(f.readyAt), size.Desired)]
	for len(f.readyAt) < size.Desired && (f.limit == 0 || len(f.readyAt) < f.limit) {
		f.readyAt = append(f.readyAt, time.Now().Add(f.delay))
	}
	f.version++
}

// ready instances are the first ones.
func (f *Fleet) ready() (count int) {
	for _, at := range f.readyAt {
		if time.Now().After(at) {
			count++
		}
	}
	return count
}

func (f *Fleet) stuck() bool { return len(f.readyAt) < f.size.Desired }

// Faults are the ways in which a provider can fail. They may be set at any time.
type Faults struct {
	// Throttle is how many of the next calls are throttled.
	Throttle atomic.Int64
	// ReadOnly refuses every write, for want of permission.
	ReadOnly atomic.Bool
	// Hang leaves every call unanswered.
	Hang atomic.Bool
	// Calls counts all that have arrived.
	Calls atomic.Int64
}

// refusal returns the status with which a call is refused, or zero.
func (f *Faults) refusal(r *http.Request, writes bool) int {
	f.Calls.Add(1)
	switch {
	case f.Hang.Load():
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	case f.Throttle.Load() > 0:
		f.Throttle.Add(-1)
		return http.StatusTooManyRequests
	case writes && f.ReadOnly.Load():
		return http.StatusForbidden
	}
	return 0
}
