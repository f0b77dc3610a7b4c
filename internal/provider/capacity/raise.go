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
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
	"github.com/failoverd/failoverd/internal/provider/capacity/kube"
)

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
