package node

import (
	"context"
	"path/filepath"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/durable"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const gaveUpFormat = 1

// Files is a node's real disk: its state directory.
type Files string

func (f Files) path(name string) string { return filepath.Join(string(f), name) }

// LoadAssignment is false if none is saved.
func (f Files) LoadAssignment() (model.Assignment, bool, error) {
	return durable.Load[model.Assignment](f.path(nodedir.AssignmentFile), nodedir.AssignmentFormat)
}

// SaveAssignment replaces the saved one.
func (f Files) SaveAssignment(a model.Assignment) error {
	return durable.Save(f.path(nodedir.AssignmentFile), nodedir.AssignmentFormat, a)
}

// LoadGaveUp returns the last epoch that the node surrendered, or zero.
func (f Files) LoadGaveUp() (fencing.Epoch, error) {
	epoch, _, err := durable.Load[fencing.Epoch](f.path(nodedir.GaveUpFile), gaveUpFormat)
	return epoch, err
}

// SaveGaveUp records a surrender.
func (f Files) SaveGaveUp(epoch fencing.Epoch) error {
	return durable.Save(f.path(nodedir.GaveUpFile), gaveUpFormat, epoch)
}

// HostClock is a node's real clock.
type HostClock struct{}

// Now is [monotonic.Now].
func (HostClock) Now() fencing.Instant { return monotonic.Now() }

// Sleep is [watch.Sleep].
func (HostClock) Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	return watch.Sleep(ctx, d, wake)
}
