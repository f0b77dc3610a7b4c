package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

const (
	// stopTime is how long after its deadline PostgreSQL may still commit.
	stopTime = 100 * ms
	beat     = 200 * ms
)

// database is a data directory, and the PostgreSQL that runs on it under a guard.
type database struct {
	host *host
	// log is nil for an empty directory.
	log *record
	// shutdown is where the last record begins, after a primary's clean stop.
	shutdown       wal.LSN
	stoppedCleanly bool
	// unlatched is set while a start would take writes.
	unlatched bool
	// reserved is the timeline of the next promotion, and starts counts the postmasters.
	reserved wal.Timeline
	starts   int
	// rewoundTo is the timeline that a diverged node has been made able to follow.
	rewoundTo  wal.Timeline
	postmaster *postmaster
}

type postmaster struct {
	process
	grant                     guard.Grant
	ready, writable, stopping bool
	promoting                 bool
	pid                       int
	// guardStopping is set once its guard takes no more renewals, and exits are called when that has gone.
	guardStopping bool
	exits         []func()

	// version is that of the assignment that it has read, and setting its synchronous_standby_names.
	version uint64
	setting string

	// waits is set if commits wait for the standby awaited.
	waits     bool
	awaited   model.MemberName
	waiting   []*record
	followers map[model.MemberName]follower

	upstream *host
	replayed *record
	// streamed is when the upstream last answered.
	streamed time.Duration
	receiver int
}

type follower struct {
	flushed wal.LSN
	// moved is when it last confirmed something new, or everything.
	moved time.Duration
}

// peek returns the postmaster, unless the guard's timer has ended it. That needs no process to be awake.
func (d *database) peek() *postmaster {
	if p := d.postmaster; p != nil && p.Now().Add(-stopTime) < p.grant.Deadline {
		return p
	}
	return nil
}

// running is peek for the world, which also clears away what the timer has ended.
func (d *database) running() *postmaster {
	if p := d.postmaster; p != d.peek() {
		p.tell(p.name, "is stopped by its guard")
		d.stop()
	}
	return d.postmaster
}

// stop ends every process. The guard then sets the latch, if it has power and room.
func (d *database) stop() {
	p := d.postmaster
	if p == nil {
		return
	}
	p.ended, d.postmaster = true, nil
	d.unlatched = d.unlatched && (p.has(off) || p.has(full))
	for _, exit := range p.exits {
		exit()
	}
}

// start comes up read-only if the directory is latched.
func (d *database) start(grant guard.Grant) *postmaster {
	d.starts++
	p := &postmaster{pid: d.starts, grant: grant, followers: map[model.MemberName]follower{}, replayed: d.log}
	p.host = d.host
	d.postmaster, d.shutdown, d.stoppedCleanly, d.rewoundTo = p, 0, false, 0
	writes := d.unlatched
	p.after(p.diskDelay()+p.between(50*ms, 300*ms), func() {
		if p.ready = true; writes {
			p.beginWriting(d.log.end.Timeline)
		}
		p.every(beat, p.work)
	})
	return p
}

// configure reads an assignment's settings. As in PostgreSQL, commits begin to wait only once the checkpointer has read them too.
func (p *postmaster) configure(a model.Assignment) {
	p.version, p.setting, p.awaited = a.Version, reconcile.Awaited(a), a.Sync.Node
	p.after(p.between(0, pick(p.world, ms, time.Second)), p.readSetting)
	upstream := p.world.host(cmp.Or(a.Source, a.Holder))
	if upstream == p.host {
		upstream = nil
	}
	if p.upstream != upstream {
		p.upstream, p.streamed = upstream, 0
	}
}

func (p *postmaster) readSetting() {
	if p.waits = p.setting != ""; p.alive() {
		p.release()
	}
}

func (p *postmaster) alive() bool { return p.db.running() == p }

func (p *postmaster) accepts() bool { return p.ready && !p.stopping }

func (p *postmaster) streams() bool { return p.streamed != 0 && p.now-p.streamed < time.Second }

// promote ends streaming at once, and replays what has come.
func (p *postmaster) promote() {
	if p.promoting || p.writable {
		return
	}
	timeline := max(p.db.reserved, p.db.log.end.Timeline+1)
	p.promoting, p.upstream = true, nil
	p.after(p.diskDelay()+p.between(20*ms, 200*ms), func() { p.beginWriting(timeline) })
}

func (p *postmaster) beginWriting(timeline wal.Timeline) {
	if p.alive() && !p.stopping {
		p.tell(p.name, "takes writes in epoch %d, from %s", p.grant.Epoch, p.db.log.end)
		p.checkHistory(p.host)
		p.writable = true
		first := p.write()
		first.end.Timeline, first.first = timeline, true
	}
}

func (p *postmaster) write() *record {
	last := p.db.log
	end := wal.Position{Timeline: last.end.Timeline, LSN: last.end.LSN + 1}
	p.db.log = &record{before: last, end: end, epoch: p.grant.Epoch, at: p.now, heartbeat: last.heartbeat}
	return p.db.log
}

// work commits for a client that heeds no DNS, or streams.
func (p *postmaster) work() {
	switch {
	case !p.alive() || p.stopping:
	case p.writable:
		p.waiting = append(p.waiting, p.write())
		p.release()
	default:
		if !p.has(slow) || p.chance(20) {
			p.replayed = p.db.log
		}
		p.pull()
	}
}

// release acknowledges the commits that need wait no longer.
func (p *postmaster) release() {
	p.waiting = slices.DeleteFunc(p.waiting, func(commit *record) bool {
		if p.writable && (!p.waits || commit.end.LSN <= p.followers[p.awaited].flushed) {
			p.acknowledge(commit)
		}
		return commit.acknowledged
	})
}

// pull confirms the standby's log to its upstream, which answers with its own.
func (p *postmaster) pull() {
	from, has := p.upstream, p.db.log
	if from == nil || from.db.running() == nil {
		return
	}
	sender := from.db.running()
	p.send(&sender.process, func() {
		log := from.db.log
		if !sender.alive() || !sender.ready || !log.contains(has) {
			return
		}
		if last := sender.followers[p.name].flushed; has.end.LSN > last || has == log {
			sender.followers[p.name] = follower{has.end.LSN, p.now}
			sender.release()
		}
		sender.send(&p.process, func() { p.receive(from, log) })
	})
}

func (p *postmaster) receive(from *host, log *record) {
	if p.upstream != from || !log.contains(p.db.log) {
		return
	}
	if !p.streams() {
		p.receiver++
	}
	if p.streamed, p.db.log = p.now, log; log.end.Timeline != p.replayed.end.Timeline {
		p.replayed = log
	}
}

// shutDown stops cleanly. A primary first waits for its standbys to have all its log, but not for ever.
func (p *postmaster) shutDown() {
	if p.stopping {
		return
	}
	wrote, began := p.writable, p.now
	if p.stopping, p.writable = true, false; !wrote {
		p.db.stoppedCleanly = true
		p.db.stop()
		return
	}
	p.after(p.diskDelay(), func() {
		p.db.shutdown, p.db.stoppedCleanly = p.write().before.end.LSN, true
		p.every(50*ms, func() {
			for _, f := range p.followers {
				if f.flushed < p.db.log.end.LSN && f.moved > began-time.Second && p.now-began < 10*time.Second {
					return
				}
			}
			p.db.stop()
		})
	})
}
