package sim

import (
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/peer/lease"
)

// maxDrift is how fast or slow a clock may run. Two that are furthest apart use up the lease's margin.
const maxDrift = 0.01

// ailment is something that is wrong with a host for a while.
type ailment int

const (
	off ailment = iota
	frozen
	// killed and paused are of the server or the agent alone.
	killed
	paused
	// stopped is an agent that was asked to end. It leaves a caretaker.
	stopped
	slow
	lossy
	full
	ailments
)

// host is a machine with a server, or with an agent and a database.
type host struct {
	*world
	name     model.MemberName
	region   model.RegionName
	isServer bool
	drift    float64
	booted   time.Duration
	// ailing counts the faults that cause each ailment, and cut those that stop packets to each host.
	ailing [ailments]int
	cut    map[*host]int

	disk   disk
	server *serverProcess
	agent  *agent
	db     database
}

// disk is a member's state directory.
type disk struct {
	member *lease.Member
	// hasLog and applied are a server's part in Raft.
	hasLog  bool
	applied int
	// assignment and gaveUp are an agent's.
	assignment model.Assignment
	gaveUp     fencing.Epoch
}

func (h *host) has(a ailment) bool { return h.ailing[a] > 0 }

// Now reads the host's monotonic clock.
func (h *host) Now() fencing.Instant {
	h.bridge.sleeps.Load()
	return fencing.Instant(h.booted + h.now + time.Duration(float64(h.now)*h.drift))
}

// running returns the server or the agent, or nil.
func (h *host) running() *member {
	if h.server != nil {
		return &h.server.member
	} else if h.agent != nil {
		return &h.agent.member
	}
	return nil
}

// adjust starts, ends and resumes the host's processes to match its ailments.
func (h *host) adjust() {
	if h.has(off) || h.has(full) {
		h.db.stop()
	}
	if a := h.agent; a != nil && a.caretaker != nil && !h.has(stopped) && !h.has(killed) {
		h.endProcess()
	}
	switch m := h.running(); {
	case h.has(off) || (h.isServer && (h.has(killed) || h.has(stopped))):
		h.endProcess()
	case h.has(killed) || h.has(stopped):
		h.dismissAgent()
	case m != nil:
		m.resume()
	case h.isServer:
		h.startServer()
	default:
		h.startAgent()
	}
	if postmaster := h.db.running(); postmaster != nil {
		postmaster.resume()
	}
}

func (h *host) endProcess() {
	if h.server != nil {
		h.server.stepDown()
	}
	if h.agent != nil {
		h.agent.kill()
	}
	if m := h.running(); m != nil {
		m.ended = true
	}
	h.server, h.agent = nil, nil
}

// diskDelay is how long a write takes to be durable.
func (h *host) diskDelay() time.Duration {
	if h.has(slow) {
		return h.between(ms, time.Second)
	}
	return h.between(ms, 10*ms)
}
