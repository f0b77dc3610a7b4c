package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// network loses, delays, reorders and repeats messages.
type network struct {
	hosts []*host
	// latency is one way, between regions.
	latency time.Duration
	// repeats is the percentage of messages that arrive twice.
	repeats int
}

func (w *world) makeHosts() {
	w.latency, w.repeats = pick(w, ms, 10*ms, 40*ms), pick(w, 0, 0, 5)
	for _, place := range places {
		h := &host{
			world: w, name: place.name, region: place.region, isServer: strings.HasPrefix(string(place.name), "s"),
			drift: pick(w, -maxDrift, 0, maxDrift), booted: w.between(time.Second, time.Hour), cut: map[*host]int{},
		}
		h.db.host = h
		w.hosts = append(w.hosts, h)
	}
}

func (n *network) host(name model.MemberName) *host {
	if at := slices.IndexFunc(n.hosts, func(h *host) bool { return h.name == name }); at >= 0 {
		return n.hosts[at]
	}
	return nil
}

func (h *host) reaches(to *host) bool { return h == to || (h.cut[to] == 0 && !to.has(off)) }

// connected reports whether two hosts can hold a conversation.
func (h *host) connected(to *host) bool {
	return h.reaches(to) && to.reaches(h) && !h.has(frozen) && !to.has(frozen)
}

// passes decides whether one message arrives.
func (h *host) passes(to *host) bool {
	return h.reaches(to) && (h == to || (!h.has(lossy) && !to.has(lossy)) || h.chance(60))
}

func (h *host) delay(to *host) time.Duration {
	switch {
	case h != to && (h.has(slow) || to.has(slow)):
		return h.between(0, pick(h.world, 300*ms, 2*time.Second))
	case h.region == to.region:
		return h.between(ms/10, ms)
	}
	return h.between(h.latency, h.latency*3/2)
}

// send has a process do something once a message reaches it, and reports whether one will.
func (h *host) send(to *process, do func()) bool {
	if !h.passes(to.host) {
		return false
	}
	to.after(h.delay(to.host), do)
	if h.repeats > 0 && h.chance(h.repeats) {
		to.after(h.between(0, 2*time.Second), do)
	}
	return true
}
