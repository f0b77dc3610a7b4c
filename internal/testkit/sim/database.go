package sim

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/agent/guard"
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
	shutdown wal.LSN
	// rewoundTo is the timeline that a diverged node has been made able to follow.
	rewoundTo  wal.Timeline
	postmaster *postmaster
}

type postmaster struct {
	process
	grant                     guard.Grant
	ready, writable, stopping bool
	promoting                 bool

	// waits is set if commits wait for the standby awaited.
	waits     bool
	awaited   model.MemberName
	waiting   []*record
	followers map[model.MemberName]follower

	upstream *host
	replayed *record
	// streamed is when the upstream last answered.
	streamed time.Duration
}

type follower struct {
	flushed wal.LSN
	// moved is when it last confirmed something new, or everything.
	moved time.Duration
}

// running returns the postmaster, unless the guard's timer has ended it. That needs no process to be awake.
func (d *database) running() *postmaster {
	if p := d.postmaster; p != nil && p.Now().Add(-stopTime) >= p.grant.Deadline {
		p.tell(p.name, "is stopped by its guard")
		d.stop()
	}
	return d.postmaster
}

func (d *database) stop() {
	if d.postmaster != nil {
		d.postmaster.ended, d.postmaster = true, nil
	}
}

// start comes up read-only unless it is given a timeline to write on.
func (d *database) start(grant guard.Grant, timeline wal.Timeline) *postmaster {
	p := &postmaster{process: process{host: d.host}, grant: grant, followers: map[model.MemberName]follower{}, replayed: d.log}
	d.postmaster, d.shutdown = p, 0
	p.after(p.diskDelay()+p.between(50*ms, 300*ms), func() {
		if p.ready = true; timeline != 0 {
			p.beginWriting(timeline)
		}
		p.every(beat, p.work)
	})
	return p
}

func (p *postmaster) alive() bool { return p.db.running() == p }

func (p *postmaster) accepts() bool { return p.ready && !p.stopping }

func (p *postmaster) streams() bool { return p.streamed != 0 && p.now-p.streamed < time.Second }

func (p *postmaster) arm(offered guard.Grant) bool {
	grant, err := p.grant.Amend(offered, p.Now())
	p.grant = grant
	return err == nil
}

// promote ends streaming at once, and replays what has come.
func (p *postmaster) promote(timeline wal.Timeline) {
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
	p.db.log = &record{before: last, end: wal.Position{Timeline: last.end.Timeline, LSN: last.end.LSN + 1}, epoch: p.grant.Epoch, at: p.now, heartbeat: last.heartbeat}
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
		p.db.stop()
		return
	}
	p.after(p.diskDelay(), func() {
		p.db.shutdown = p.write().before.end.LSN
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
