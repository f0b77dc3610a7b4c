package capacity

import (
	"context"
	"fmt"
	"math"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

// Workload is something whose size can be read and set. Each call to its provider
// has a deadline and is made once.
type Workload interface {
	Read(ctx context.Context) (api.Reading, error)
	// Resize sets what differs between the two sizes, and does not wait for the effect.
	Resize(ctx context.Context, change api.Resize) error
	// Try makes the calls of Resize in a way that changes nothing.
	Try(ctx context.Context) error
}

// Driver is a [Workload] that this server calls itself.
type Driver interface {
	Workload
	// Headroom is the most that it could run, as far as its provider shows.
	Headroom(ctx context.Context) (model.Headroom, error)
}

// unlimited is the headroom of a workload that nothing is known to hold back.
var unlimited = model.Headroom{Most: math.MaxInt32}

// Open returns the driver of a workload, for the server whose directory is
// nodeDir. Credentials are read at each call.
func Open(w model.Workload, access model.AWS, nodeDir string) Driver {
	switch {
	case w.Group != "":
		return group{w.Group, access, nodeDir}
	case w.Service != "":
		return ecsService{w.Cluster, w.Service, access, nodeDir}
	default:
		return replicas{w, nodeDir}
	}
}

// raised is a size with a floor under it, and nothing taken away.
func raised(size model.Size, floor int) model.Size {
	if size.Desired = max(size.Desired, floor); size.Bounded {
		size.Min, size.Max = max(size.Min, floor), max(size.Max, floor)
	}
	return size
}

// Lowered is the size at which a workload waits. Its autoscaler may still add to that.
func Lowered(now api.Reading, count int) model.Size {
	size := now.Size
	size.Desired, size.Min = min(size.Desired, count), min(size.Min, max(count, now.LowestMin))
	return size
}

// Earlier is the size that puts saved values back. An autoscaler that has come or gone since is respected.
func Earlier(now api.Reading, saved model.Size) model.Size {
	switch size := now.Size; {
	case !size.Bounded:
		return model.Size{Desired: saved.Desired}
	case !saved.Bounded:
		size.Desired = min(max(saved.Desired, size.Min), size.Max)
		return size
	}
	return saved
}

// Released is [Earlier] for a workload that serves, which keeps what it runs within the earlier bounds.
func Released(now api.Reading, saved model.Size) model.Size {
	size := Earlier(now, saved)
	if size.Desired = max(size.Desired, now.Size.Desired); size.Bounded {
		size.Desired = min(size.Desired, size.Max)
	}
	return size
}

// Save records a size before it is first changed. If it fails, nothing is changed.
type Save func(ctx context.Context, size model.Size) error

// Set gives a workload the size that choose makes of its present one, and does not wait. Save may be nil.
func Set(ctx context.Context, w Workload, save Save, choose func(api.Reading) model.Size) (was api.Reading, size model.Size, err error) {
	if was, err = w.Read(ctx); err != nil {
		return was, size, err
	}
	if size = choose(was); size == was.Size {
		return was, size, nil
	}
	if save != nil {
		if err := save(ctx, was.Size); err != nil {
			return was, size, fmt.Errorf("save its earlier size: %w", err)
		}
	}
	return was, size, w.Resize(ctx, api.Resize{From: was.Size, To: size})
}
