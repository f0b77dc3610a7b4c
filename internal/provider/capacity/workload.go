package capacity

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
	"github.com/failoverd/failoverd/internal/provider/capacity/kube"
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
	Headroom(ctx context.Context) (summary.Headroom, error)
}

// unlimited is the headroom of a workload that nothing is known to hold back.
var unlimited = summary.Headroom{Most: math.MaxInt32}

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

// The pauses between looks at a workload start short, and grow longer still while it throttles.
const (
	firstPause     = 50 * time.Millisecond
	longestPause   = 2 * time.Second
	throttledPause = 20 * time.Second
)

// Raiser is the [Scaler] of a native driver. It never takes capacity away.
type Raiser struct {
	Spec     model.Capacity
	Workload Workload
	Save     Save
}

// Scale puts a floor of the request's count under the workload, and waits until
// enough of that is ready. If something lowers it meanwhile, it is raised again.
func (r Raiser) Scale(ctx context.Context, request Request) error {
	return attempt(ctx, r.Spec, request, func(ctx context.Context) error { return r.raise(ctx, request.Count) })
}

// enoughOf is how many of a count must be ready for a run to go on.
func enoughOf(spec model.Capacity, count int) int {
	return int(math.Ceil(float64(count) * spec.Ready / 100))
}

func (r Raiser) raise(ctx context.Context, count int) error {
	objection, enough := "it did not answer", enoughOf(r.Spec, count)
	pauses := backoff.ExponentialBackOff{InitialInterval: firstPause, Multiplier: 2}
	for {
		longest := longestPause
		was, size, err := Set(ctx, r.Workload, r.Save, func(now api.Reading) model.Size { return raised(now.Size, count) })
		// Those above the desired count are on their way out.
		switch ready := min(was.Ready, was.Size.Desired); {
		case err == nil && ready >= enough:
			return nil
		case err == nil:
			objection = fmt.Sprintf("%d are ready, and %d must be", ready, enough)
			if was.Trouble != "" && size == was.Size {
				objection += fmt.Sprintf(" (%.300s)", was.Trouble)
			}
		case throttled(err):
			objection, longest = err.Error(), throttledPause
		case ctx.Err() == nil:
			return err
		}
		// One doubling is kept in hand, so that the first throttled call already lengthens the pause.
		pauses.MaxInterval = 2 * longest
		pause := min(pauses.NextBackOff(), longest)
		wait := pause/2 + rand.N(pause/2)
		if refusal, ok := errors.AsType[*kube.StatusError](err); ok {
			wait = max(wait, min(refusal.RetryAfter, throttledPause))
		}
		if !watch.Sleep(ctx, wait, nil) {
			return fmt.Errorf("%s: %w", objection, ctx.Err())
		}
	}
}

func throttled(err error) bool { return awsconf.Throttled(err) || kube.Throttled(err) }
