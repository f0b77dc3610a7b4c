package detector

import (
	"errors"
	"slices"
	"time"
)

// Health is a vote or a verdict.
type Health string

// The values of health.
const (
	Unknown  Health = "unknown"
	Up       Health = "up"
	Degraded Health = "degraded"
	Down     Health = "down"
)

// window is how many of the latest calls decide whether a target is degraded.
const window = 20

// History turns one server's calls to one target into its vote. It is not safe
// for concurrent use.
type History struct {
	patience, slow time.Duration
	// alive is when the last call that was answered began, or else when probing did.
	alive    time.Time
	answered bool
	bad      []bool
	// failure is that of the latest call to end, if it failed.
	failure error
}

// NewHistory returns the history of probing that began at start. The target is
// down once no call has succeeded for patience, and a call that takes longer
// than slow counts against it.
func NewHistory(start time.Time, patience, slow time.Duration) *History {
	return &History{patience: patience, slow: slow, alive: start}
}

// Record adds a call. Calls overlap, so they may come in any order.
func (h *History) Record(began, ended time.Time, err error) {
	if err == nil || !began.Before(h.alive) {
		h.failure = err
	}
	if errors.Is(err, ErrRejected) {
		err = nil
	}
	if err == nil || errors.Is(err, ErrOverloaded) {
		if !h.answered || began.Sub(h.alive) >= h.patience {
			// The failures so far were an outage, which is over, and say nothing of quality.
			h.bad = nil
		}
		h.answered = true
		if began.After(h.alive) {
			h.alive = began
		}
	} else if began.Before(h.alive) && ended.Sub(began) >= h.patience {
		return // a straggler from that outage
	}
	h.bad = append(h.bad[max(0, len(h.bad)-window+1):], err != nil || ended.Sub(began) > h.slow)
}

// Failure returns the error of the last call, or nil if that went well.
func (h *History) Failure() error { return h.failure }

// Silent reports whether the target has stopped answering, which is known long before it counts as down:
// its last call failed with no answer, or none has been answered for half of the patience.
func (h *History) Silent(now time.Time) bool {
	unanswered := h.failure != nil && !errors.Is(h.failure, ErrRejected) && !errors.Is(h.failure, ErrOverloaded)
	return unanswered || now.Sub(h.alive) >= h.patience/2
}

// Steady reports whether none of the last few calls was slow or failed.
func (h *History) Steady() bool {
	return !slices.Contains(h.bad[max(0, len(h.bad)-window/4):], true)
}

// Vote is what the server thinks of the target now.
func (h *History) Vote(now time.Time) Health {
	bad := 0
	for _, call := range h.bad {
		if call {
			bad++
		}
	}
	switch {
	case now.Sub(h.alive) >= h.patience:
		return Down
	case !h.answered:
		return Unknown
	case bad >= window/2:
		return Degraded
	default:
		return Up
	}
}

// Vote is one server's fresh opinion of a target.
type Vote struct {
	Health Health
	// Outside is set if the server is in another region than the target.
	Outside bool
}

// Verdict judges a target by the votes of a cluster of so many servers. Bad
// news needs a majority of all of them, one from outside the target's region;
// a server that did not vote counts for nothing.
func Verdict(votes []Vote, servers int) Health {
	majority := func(needOutside bool, counts func(Health) bool) bool {
		n, outside := 0, false
		for _, vote := range votes {
			if counts(vote.Health) {
				n++
				outside = outside || vote.Outside
			}
		}
		return n > servers/2 && (outside || !needOutside)
	}
	switch {
	case majority(true, func(h Health) bool { return h == Down }):
		return Down
	case majority(true, func(h Health) bool { return h == Down || h == Degraded }):
		return Degraded
	case majority(false, func(h Health) bool { return h == Up || h == Degraded }):
		return Up
	default:
		return Unknown
	}
}
