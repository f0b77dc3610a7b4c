package agent

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/inspect"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// The least pauses between two looks. A look for functions opens every database that has been written to.
	hazardsEvery, unloggedEvery, functionsEvery = 2 * time.Second, 5 * time.Second, 10 * time.Second
	// restFactor keeps a look at very many databases or tables to a small share of the time.
	restFactor = 20
)

// hazards are what the looks have found in one epoch. They have loops and
// sessions of their own, so that a slow one holds nothing up.
type hazards struct {
	epoch fencing.Epoch
	model.Hazards
	// unloggedAt is when the look for the unlogged data began.
	unloggedAt fencing.Instant
}

// currentHazards returns nil until there has been a look in an epoch.
func (p *process) currentHazards(epoch fencing.Epoch) *model.Hazards {
	if found := p.hazards.Get(); found.epoch == epoch && epoch != 0 {
		return &found.Hazards
	}
	return nil
}

func (p *process) noteHazards(epoch fencing.Epoch, edit func(*hazards)) {
	p.hazards.Update(func(found *hazards) bool {
		if found.epoch < epoch {
			*found = hazards{epoch: epoch, Hazards: model.Hazards{Asynchronous: found.Asynchronous, Off: found.Off}}
		}
		if found.epoch == epoch {
			edit(found)
		}
		return true
	})
}

func (p *process) watchHazards(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	var replay replayWatch
	loops.Go(func() {
		p.keepLooking(ctx, hazardsEvery, []model.Phase{model.PhasePrimary, model.PhaseStandby}, func(epoch fencing.Epoch) error {
			found, err := inspect.FindHazards(ctx, p.postgres())
			if err == nil {
				p.noteHazards(epoch, func(h *hazards) {
					h.Asynchronous, h.Off, h.Replay = model.NamesOf(found.Asynchronous), found.Off, replay.observe(found, monotonic.Now())
				})
			}
			return err
		})
	})
	loops.Go(func() {
		p.keepLooking(ctx, unloggedEvery, []model.Phase{model.PhasePrimary}, func(epoch fencing.Epoch) error {
			return p.findUnlogged(ctx, epoch)
		})
	})
	var search inspect.FunctionSearch
	p.keepLooking(ctx, functionsEvery, []model.Phase{model.PhasePrimary}, func(epoch fencing.Epoch) error {
		if !p.assignments.Get().Database.Durability.Waits() {
			return nil
		}
		names, err := inspect.AsynchronousFunctions(ctx, p.postgres(), &search)
		if err == nil {
			p.noteHazards(epoch, func(h *hazards) { h.Functions = new(model.NamesOf(names)) })
		}
		return err
	})
}

// keepLooking calls look while the node is in one of the phases. After a failure, the last findings stand.
func (p *process) keepLooking(ctx context.Context, every time.Duration, phases []model.Phase, look func(fencing.Epoch) error) {
	for said := ""; ; {
		found, err := p.node.Reconciler.Findings.Until(ctx, func(f reconcile.Findings) bool { return slices.Contains(phases, f.Phase) })
		if err != nil {
			return
		}
		began := time.Now()
		rest := every
		if err := look(found.Epoch); err == nil {
			rest = min(max(every, restFactor*time.Since(began)), restFactor*every)
		} else if ctx.Err() == nil && err.Error() != said {
			said = err.Error()
			p.log.Info("cannot look for what the standbys do not protect", "error", err)
		}
		resting, cancel := context.WithTimeout(ctx, rest)
		_, _ = p.assignments.Until(resting, func(a model.Assignment) bool { return a.Epoch > found.Epoch })
		cancel()
		if !watch.Sleep(ctx, 100*time.Millisecond, nil) {
			return
		}
	}
}

func (p *process) findUnlogged(ctx context.Context, epoch fencing.Epoch) error {
	began := monotonic.Now()
	names, err := inspect.Unlogged(ctx, p.postgres())
	// A primary that stopped meanwhile could not give the names, and its last answer is the one to keep.
	if err == nil && p.assignments.Get().Draining == 0 {
		p.noteHazards(epoch, func(h *hazards) {
			if began > h.unloggedAt {
				h.Unlogged, h.unloggedAt = new(model.NamesOf(names)), began
			}
		})
	}
	return err
}

const (
	// stuckReplayAfter is how long a standby may apply nothing while more log arrives.
	stuckReplayAfter = 10 * time.Second
	// maxArrivals bounds what a standby that is far behind remembers. It then seems less far behind than it is.
	maxArrivals = 4096
)

// replayWatch times a standby's replay by its own clock.
type replayWatch struct {
	// arrivals are the ends of the log that it has received and not yet applied, oldest first.
	arrivals []arrival
	replayed wal.LSN
	// moved is when the replay last advanced, had nothing to do, or waited for a known reason.
	moved fencing.Instant
}

type arrival struct {
	end wal.LSN
	at  fencing.Instant
}

func (w *replayWatch) observe(found inspect.Hazards, now fencing.Instant) model.Replay {
	replay := model.Replay{Paused: found.Paused, Delay: model.Duration(found.Delay)}
	if n := len(w.arrivals); n == 0 || (n < maxArrivals && found.Received > w.arrivals[n-1].end) {
		w.arrivals = append(w.arrivals, arrival{found.Received, now})
	}
	// A promotion or a rewind takes back what was received.
	w.arrivals = slices.DeleteFunc(w.arrivals, func(a arrival) bool { return a.end <= found.Replayed || a.end > found.Received })
	// One arrival may be no more than the first part of a record.
	if len(w.arrivals) < 2 || found.Replayed != w.replayed || found.Conflict || found.Paused || found.Delay > 0 {
		w.replayed, w.moved = found.Replayed, now
	}
	if len(w.arrivals) >= 2 {
		replay.Behind = model.Duration(now.Sub(w.arrivals[0].at).Truncate(time.Second))
	}
	replay.Stuck = now.Sub(w.moved) > stuckReplayAfter
	return replay
}
