package sim

import (
	"slices"
	"sort"
	"time"
)

const ms = time.Millisecond

// agenda is true time, and what is due.
type agenda struct {
	now time.Duration
	// due has the soonest last.
	due []event
}

type event struct {
	at time.Duration
	// in is nil for the world's own.
	in *process
	do func()
}

func (a *agenda) add(after time.Duration, in *process, do func()) {
	at := a.now + after
	a.due = slices.Insert(a.due, sort.Search(len(a.due), func(i int) bool { return a.due[i].at <= at }), event{at, in, do})
}

func (a *agenda) later(after time.Duration, do func()) { a.add(after, nil, do) }

func (a *agenda) step() {
	next := a.due[len(a.due)-1]
	a.now, a.due = next.at, a.due[:len(a.due)-1]
	switch p := next.in; {
	case p == nil, !p.ended && !p.stalled():
		next.do()
	case !p.ended:
		p.held = append(p.held, next.do)
	}
}

// process is one life of a program. What is due in it waits while it is stalled, and dies with it.
type process struct {
	*host
	// member is set for a server or an agent, and not for PostgreSQL.
	member bool
	ended  bool
	// gone is closed as an agent ends, for its goroutines to see.
	gone chan struct{}
	held []func()
}

func (p *process) stalled() bool { return p.has(frozen) || (p.member && p.has(paused)) }

func (p *process) after(d time.Duration, do func()) { p.add(d, p, do) }

func (p *process) every(d time.Duration, do func()) {
	var again func()
	again = func() { do(); p.after(d, again) }
	p.after(p.between(0, d), again)
}

// resume takes what has waited in any order, as a program does with its timers and sockets.
func (p *process) resume() {
	for _, do := range p.held {
		p.after(p.between(0, ms), do)
	}
	p.held = nil
}
