package sim

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/agent/rejoin"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/testkit/plaindb"
)

const systemID wal.SystemID = "7001"

// instance is the model database as its agent sees it. Whatever changes the database goes
// through the world. The rest reads it directly, since the world waits while an agent runs.
type instance struct {
	*agent
	plaindb.Database
	// prepared is the assignment for the next start, and told the last phase that the story has.
	prepared model.Assignment
	told     model.Phase
	located  bool
}

var (
	errNoConnection = errors.New("it takes no connections")
	errNoData       = errors.New("there is no control file")
	errNoPrimary    = errors.New("the primary does not answer")
)

// Locate takes time once, in which the agent's other loops have begun.
func (i *instance) Locate(model.Node) error {
	if i.located {
		return nil
	}
	i.located = true
	return i.do(context.Background(), "locate", i.callDelay, func() error { return nil })
}

func (i *instance) Examine(model.ServiceName) (bool, error) { return i.db.log == nil, nil }

func (i *instance) Control(ctx context.Context) (postgres.Control, error) {
	return call(ctx, i.agent, topic{what: "control"}, func(answer func(postgres.Control, error)) {
		i.after(i.callDelay(), func() {
			if d := &i.db; d.log == nil {
				answer(postgres.Control{}, errNoData)
			} else {
				answer(postgres.Control{
					SystemID: systemID, Timeline: d.log.end.Timeline, Redo: d.log.end, Stopped: d.stoppedCleanly, Shutdown: d.shutdown,
				}, nil)
			}
		})
	})
}

func (i *instance) Reaches(_ context.Context, control postgres.Control, end wal.LSN) (bool, error) {
	return end <= control.Redo.LSN, nil
}

func (i *instance) Lineage(wal.Timeline) (wal.Lineage, error) { return i.db.log.lineage(), nil }

func (i *instance) SetLatch() error {
	if !i.db.unlatched {
		return nil
	}
	return i.write(context.Background(), "latch", func() { i.db.unlatched = false })
}

func (i *instance) ClearLatch() error {
	return i.write(context.Background(), "unlatch", func() { i.db.unlatched = true })
}

func (i *instance) EndStrays(context.Context, model.Assignment) error { return i.SetLatch() }

func (i *instance) ReserveTimeline(_, next wal.Timeline) error {
	return i.write(context.Background(), "reserve", func() { i.db.reserved = next })
}

func (i *instance) Init(ctx context.Context) error {
	return i.write(ctx, "initdb", func() { i.db.log = cmp.Or(i.db.log, &record{end: wal.Position{Timeline: 1, LSN: 1}}) })
}

func (i *instance) CloneHolder(ctx context.Context, a model.Assignment, begins func()) error {
	if !i.canCopy(a) {
		return postgres.ErrNotReady
	}
	begins()
	return i.copyHolder(ctx, a, 0)
}

func (i *instance) Rejoiner(a model.Assignment, hold string, doing func(string)) reconcile.Rejoiner {
	return plaindb.Rewind(func(ctx context.Context) (rejoin.Outcome, error) {
		switch {
		case i.db.log == nil:
			return rejoin.Outcome{Empty: true}, nil
		case i.db.rewoundTo == a.Lineage.Current():
			return rejoin.Outcome{Follows: true}, nil
		case hold != "" || !i.canCopy(a):
			return rejoin.Outcome{Waiting: cmp.Or(hold, errNoPrimary.Error())}, nil
		}
		doing("rewinding")
		err := i.copyHolder(ctx, a, a.Lineage.Current())
		return rejoin.Outcome{Follows: err == nil}, err
	})
}

func (i *instance) canCopy(a model.Assignment) bool {
	from := i.world.host(a.Holder)
	p := from.db.peek()
	return p != nil && p.writable && i.connected(from) && !i.has(full)
}

// copyHolder takes the holder's log, by a clone or a rewind, unless something comes in between.
func (i *instance) copyHolder(ctx context.Context, a model.Assignment, rewindsTo wal.Timeline) error {
	return i.do(ctx, "copy", func() time.Duration { return i.between(200*ms, time.Second) }, func() error {
		if ctx.Err() != nil || !i.canCopy(a) {
			return errNoPrimary
		}
		from := i.world.host(a.Holder)
		i.checkReplacement(i.host, from)
		i.db.log, i.db.shutdown, i.db.stoppedCleanly, i.db.rewoundTo = from.db.log, 0, false, rewindsTo
		return nil
	})
}

func (i *instance) Prepare(ctx context.Context, a model.Assignment) error {
	i.prepared = a
	return i.write(ctx, "prepare", func() {})
}

var errGuardRefuses = errors.New("a guard runs, or the lease has ended")

func (i *instance) Start(ctx context.Context, grant guard.Grant, _ bool) error {
	a := i.prepared
	return i.do(ctx, "start", i.callDelay, func() error {
		if ctx.Err() != nil || i.db.running() != nil || grant.Deadline <= i.Now() {
			return errGuardRefuses
		} else if i.has(full) {
			return errFull
		}
		p := i.db.start(grant)
		p.configure(a)
		p.readSetting()
		p.exits = append(p.exits, func() { i.after(0, func() { i.waking(i.node.Wake.Raise) }) })
		return nil
	})
}

func (i *instance) Interrupt(int) error {
	return i.do(context.Background(), "interrupt", i.callDelay, func() error {
		if p := i.db.running(); p != nil {
			p.shutDown()
		}
		return nil
	})
}

func (i *instance) Accepting(int) bool {
	p := i.db.peek()
	return p != nil && p.accepts()
}

// query has a server that takes connections do something.
func query[T any](ctx context.Context, i *instance, what string, delay func() time.Duration, run func(*postmaster) T) (T, error) {
	return call(ctx, i.agent, topic{what: what}, func(answer func(T, error)) {
		i.after(delay(), func() {
			if p := i.db.running(); p != nil && p.accepts() {
				answer(run(p), nil)
			} else {
				answer(*new(T), errNoConnection)
			}
		})
	})
}

func (i *instance) execute(ctx context.Context, what string, delay func() time.Duration, run func(*postmaster)) error {
	_, err := query(ctx, i, what, delay, func(p *postmaster) struct{} { run(p); return struct{}{} })
	return err
}

func (i *instance) Observe(ctx context.Context) (admin.Observation, error) {
	return query(ctx, i, "observe", i.callDelay, func(p *postmaster) admin.Observation {
		observed := admin.Observation{InRecovery: !p.writable, Position: p.db.log.end}
		if !p.writable {
			observed.Replayed, observed.Heartbeat = p.replayed.end.LSN, p.replayed.heartbeat
		}
		if observed.Streaming = !p.writable && p.streams(); observed.Streaming {
			observed.Receiver = p.receiver
		}
		return observed
	})
}

func (i *instance) Session() reconcile.Session { return i }

func (i *instance) Heartbeat(ctx context.Context, epoch fencing.Epoch, stamp time.Time) error {
	return i.execute(ctx, "heartbeat", i.diskDelay, func(p *postmaster) { p.write().heartbeat = admin.Beat{Stamp: stamp, Epoch: epoch} })
}

func (i *instance) Checkpoint(ctx context.Context) error {
	return i.execute(ctx, "checkpoint", i.diskDelay, (*postmaster).readSetting)
}

func (i *instance) Promote(ctx context.Context) error {
	return i.execute(ctx, "promote", i.callDelay, (*postmaster).promote)
}

func (i *instance) Senders(context.Context) (senders []admin.Sender, awaiting string, err error) {
	p := i.db.peek()
	if p == nil {
		return nil, "", errNoConnection
	}
	for name, f := range p.followers {
		senders = append(senders, admin.Sender{Node: name, Flushed: f.flushed, Awaited: name == p.awaited})
	}
	return senders, p.setting, nil
}

func (i *instance) OldestWaiter(context.Context) (string, error) {
	if p := i.db.peek(); p != nil && len(p.waiting) > 0 {
		return strconv.FormatUint(uint64(p.waiting[0].end.LSN), 10), nil
	}
	return "", nil
}

func (i *instance) Settled(ctx context.Context) (bool, error) {
	return query(ctx, i, "settled", i.callDelay, func(p *postmaster) bool { return p.upstream == nil && p.replayed == p.db.log })
}

// Maintain leaves a failure to the next pass, like the real one.
func (i *instance) Maintain(ctx context.Context, p reconcile.Pass) { _ = i.Repoint(ctx, p) }

func (i *instance) Repoint(ctx context.Context, pass reconcile.Pass) error {
	if p := i.db.peek(); p == nil || p.version == pass.Version {
		return nil
	}
	a := pass.Assignment
	return i.write(ctx, "configure", func() {
		if p := i.db.running(); p != nil {
			p.configure(a)
		}
	})
}

func (i *instance) Describe(p reconcile.Pass) {
	if phase, epoch, detail := p.Found.Phase, p.Epoch, p.Found.Detail; phase != i.told {
		i.told = phase
		i.post(i.life, topic{what: "tell " + string(phase)}, func() { i.tell(i.name, "is %s in epoch %d  %s", phase, epoch, detail) })
	}
}
