package observe

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/platform/metrics"
)

type probeFunc func(context.Context) error

func (f probeFunc) Check(ctx context.Context) error { return f(ctx) }

func TestOnlyAProbeThatGoesWellSkipsATurn(t *testing.T) {
	key := probeKey{patience: 5 * time.Second, slow: 100 * time.Millisecond}
	for name, test := range map[string]struct {
		many      bool
		takes     time.Duration
		err       error
		perMinute int64
	}{
		"one of few":  {perMinute: 60},
		"one of many": {many: true, perMinute: 30},
		"failing":     {many: true, err: errors.New("refused"), perMinute: 60},
		"slow":        {many: true, takes: 2 * key.slow, perMinute: 60},
		"hanging":     {many: true, takes: key.patience, err: context.DeadlineExceeded, perMinute: 60},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := &probes{log: slog.New(slog.DiscardHandler), results: new(metrics.Probes)}
			if test.many {
				p.count.Store(manyProbes + 1)
			}
			var calls atomic.Int64
			ctx, stop := context.WithCancel(t.Context())
			running := &runningProbe{history: detector.NewHistory(time.Now(), key.patience, key.slow)}
			p.calls.Go(func() {
				p.repeat(ctx, key, running, probeFunc(func(context.Context) error {
					calls.Add(1)
					time.Sleep(test.takes)
					return test.err
				}))
			})
			time.Sleep(key.patience)
			synctest.Wait()
			calls.Store(0)
			time.Sleep(time.Minute)
			synctest.Wait()
			if got := calls.Load(); got != test.perMinute {
				t.Errorf("%s: %d calls in a minute, want %d", name, got, test.perMinute)
			}
			stop()
			p.calls.Wait()
		})
	}
}

func TestOnlyASteadyProbeAmongManyKeepsItsSession(t *testing.T) {
	p, now := new(probes), time.Now()
	running := &runningProbe{history: detector.NewHistory(now, 5*time.Second, time.Second)}
	reuse := p.reuse(running)
	if reuse() != 0 {
		t.Error("one of few keeps its session")
	}
	p.count.Store(400)
	running.history.Record(now, now.Add(2*time.Second), nil)
	for good := range 6 {
		if got := reuse(); (got > 0) != (good == 5) || got > 30*time.Second {
			t.Errorf("%d good calls after a slow one, a session is kept for %s", good, got)
		}
		running.history.Record(now, now, nil)
	}
}
