package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/distance"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// manyProbes is the number above which one that went well skips its next turn,
	// and one of a database keeps its session.
	manyProbes = 100
	// loginGap is then the mean time between two of a server's logins to healthy
	// databases. One costs as much as all else that it does for a node in a second.
	loginGap = 50 * time.Millisecond
)

type runningProbe struct {
	stop    context.CancelFunc
	mu      sync.Mutex
	history *detector.History
	// failing is the last result that was logged.
	failing bool
	logged  time.Time
}

// probes are this server's calls to every region of every service.
type probes struct {
	dir     nodedir.Dir
	log     *slog.Logger
	results *metrics.Probes
	running map[probeKey]*runningProbe
	calls   sync.WaitGroup
	count   atomic.Int64
}

// keep runs the probes that a state calls for, and no others.
func (p *probes) keep(ctx context.Context, current *state.State) {
	wanted := wantedProbes(current)
	for key, running := range p.running {
		if !wanted[key] {
			running.stop()
			delete(p.running, key)
		}
	}
	for key, want := range wanted {
		if want && p.running[key] == nil {
			probeCtx, stop := context.WithCancel(ctx)
			var delay time.Duration
			if p.many() {
				// When a region is lost, a login to every new holder would slow their promotions.
				delay = key.every() + rand.N(2*key.every())
			}
			running := &runningProbe{stop: stop, history: detector.NewHistory(time.Now().Add(delay), key.patience, key.slow)}
			p.running[key] = running
			p.calls.Go(func() {
				if delay == 0 || watch.Sleep(probeCtx, delay, nil) {
					p.repeat(probeCtx, key, running, key.open(p.dir, p.reuse(running)))
				}
			})
		}
	}
	p.count.Store(int64(len(p.running)))
}

func (p *probes) many() bool { return p.count.Load() > manyProbes }

// reuse gives a database's probe a share of its own, so that logins that came together do not stay so.
// One that has lately gone badly logs in each time, or quick queries would outvote slow logins.
func (p *probes) reuse(running *runningProbe) func() time.Duration {
	share := loginGap/2 + rand.N(loginGap)
	return func() time.Duration {
		running.mu.Lock()
		defer running.mu.Unlock()
		if !p.many() || !running.history.Steady() {
			return 0
		}
		return share * time.Duration(p.count.Load())
	}
}

// repeat begins a call five times in a lease, whether or not the last has ended.
func (p *probes) repeat(ctx context.Context, key probeKey, running *runningProbe, target detector.Probe) {
	every := key.every()
	if session, ok := target.(io.Closer); ok {
		defer session.Close()
	}
	record, end := p.results.Track(metrics.Target{Service: key.service, Kind: key.kind, Region: key.region, Node: key.node})
	defer end()
	var calls sync.WaitGroup
	defer calls.Wait()
	wentWell := new(atomic.Bool)
	// The first pause is a random part of the others, so that probes that began together do not stay so.
	for pause := rand.N(every); ; pause = every {
		if wentWell.Load() && p.many() && !watch.Sleep(ctx, every, nil) {
			return
		}
		well := new(atomic.Bool)
		wentWell = well
		calls.Go(func() {
			began := time.Now()
			callCtx, cancel := context.WithTimeout(ctx, key.patience)
			defer cancel()
			callCtx, meter := distance.Measure(callCtx)
			err := target.Check(callCtx)
			if ctx.Err() == nil {
				record(began, err)
			}
			began = AfterTravel(callCtx, began, meter)
			well.Store(err == nil && time.Since(began) < key.slow)
			running.mu.Lock()
			running.history.Record(began, time.Now(), err)
			news := (err != nil) != running.failing && ctx.Err() == nil && began.After(running.logged)
			if news {
				running.failing, running.logged = err != nil, time.Now()
			}
			running.mu.Unlock()
			if of := cmp.Or(string(key.node), string(key.region)); news {
				p.log.Info("a probe's result changed", "service", key.service, "of", of, "healthy", err == nil, "error", err)
			} else if err != nil && ctx.Err() == nil {
				p.log.Debug("a probe has failed again", "service", key.service, "of", of, "error", err)
			}
		})
		if !watch.Sleep(ctx, pause, nil) {
			return
		}
	}
}

// AfterTravel is when a call would have begun if its target were next door, so that a distant one
// is not taken for a slow one. A call that ran out of time is left as it was.
func AfterTravel(call context.Context, began time.Time, meter *distance.Meter) time.Time {
	if call.Err() != nil {
		return began
	}
	return began.Add(min(meter.Travel(), time.Since(began)))
}

// vote fills the votes in. A region's application is as bad as its worst probe.
func (p *probes) vote(votes map[model.ServiceName]model.Vote, now time.Time) {
	order := []detector.Health{"", detector.Up, detector.Unknown, detector.Degraded, detector.Down}
	for key, running := range p.running {
		running.mu.Lock()
		health, failure, silent := running.history.Vote(now), running.history.Failure(), running.history.Silent(now)
		running.mu.Unlock()
		vote := votes[key.service]
		if failure != nil && (health != detector.Up || errors.Is(failure, detector.ErrRejected)) {
			vote.Failures[cmp.Or(string(key.node), "the application in "+string(key.region))] = fmt.Sprintf("%.300s", failure)
		}
		if key.node != "" && silent {
			if vote.Silent == nil {
				vote.Silent = map[model.MemberName]bool{}
			}
			vote.Silent[key.node] = true
			votes[key.service] = vote
		}
		if key.node != "" {
			vote.Databases[key.node] = health
		} else if slices.Index(order, health) > slices.Index(order, vote.Applications[key.region]) {
			vote.Applications[key.region] = health
		}
	}
}
