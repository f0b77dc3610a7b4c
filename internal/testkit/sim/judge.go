package sim

import (
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Promise is something that must hold in every schedule.
type Promise string

// The promises.
const (
	OneWriter   Promise = "one writer"
	Proof       Promise = "no promotion without a proof"
	EpochsGrow  Promise = "epochs only grow"
	NothingLost Promise = "sync loses nothing"
	HonestLoss  Promise = "async loses no more than it says"
	Convergence Promise = "it converges"
	// Simulation is broken by a fault of this package.
	Simulation Promise = "the simulation is sound"
)

// Violation is a broken promise.
type Violation struct {
	Promise Promise
	What    string
}

func (v *Violation) Error() string { return fmt.Sprintf("%q is broken: %s", v.Promise, v.What) }

// judge goes by what is true, and not by what any member believes.
type judge struct {
	violation *Violation
	converged bool
	service   state.Service
	// acknowledged is the latest commit that a client was told of.
	acknowledged *record
	// moves are the runs that have promoted since a database last began to write.
	moves []move
}

type move struct {
	state.Run
	lossless bool
}

func (w *world) violate(promise Promise, format string, args ...any) {
	if w.judge.violation == nil {
		w.judge.violation = &Violation{promise, fmt.Sprintf(format, args...)}
		w.tell("", "%v", w.judge.violation)
	}
}

// checkWriters comes after every step. A database counts from when its guard would let it commit, whether or not it does.
func (w *world) checkWriters() {
	var writer *host
	for _, h := range w.hosts {
		if p := h.db.postmaster; p == nil || (p.grant.Epoch == 0 && !p.writable) || p.stopping || h.db.running() == nil {
			continue
		}
		switch epoch, current := h.db.postmaster.grant.Epoch, &w.judge.service; {
		case writer != nil:
			w.violate(OneWriter, "%s and %s may both write", writer.name, h.name)
		case h.name != current.Holder || epoch != current.Epoch:
			w.violate(Proof, "%s may write in epoch %d, and %s has been given epoch %d", h.name, epoch, current.Holder, current.Epoch)
		case current.Proof != nil:
			w.violate(Proof, "%s may write in epoch %d, which is said to be fenced", h.name, epoch)
		}
		writer = h
	}
}

func (w *world) checkCommit(before, after *state.State, command commands.Command) {
	old, next := before.Service(service), after.Service(service)
	switch w.judge.service = next; {
	case next.Epoch < old.Epoch || next.Revoked < old.Revoked || next.MaxTimeline < old.MaxTimeline ||
		(next.Epoch == old.Epoch && next.Holder != old.Holder):
		w.violate(EpochsGrow, "%T took epoch %d of %s to epoch %d of %s", command, old.Epoch, old.Holder, next.Epoch, next.Holder)
	case next.Epoch > old.Epoch && old.Epoch > 0 && old.Proof == nil:
		w.violate(Proof, "%T gave epoch %d with none", command, next.Epoch)
	}
	if grant, ok := command.(commands.Grant); ok && grant.Run != 0 {
		run, _ := after.Run(grant.Run)
		waits := after.Topology.Services[service].Durability().Waits()
		w.judge.moves = append(w.judge.moves, move{run, run.Intent.Kind == state.Switchover || (waits && !run.Intent.AcceptsLoss())})
	}
}

func (w *world) acknowledge(commit *record) {
	last := w.judge.acknowledged
	if commit.acknowledged = true; last != nil && commit.epoch < last.epoch {
		w.violate(EpochsGrow, "a commit of epoch %d was acknowledged after one of epoch %d", commit.epoch, last.epoch)
	}
	w.judge.acknowledged = commit
}

// checkHistory looks at what a database lacks as it begins to write.
func (w *world) checkHistory(h *host) {
	last, moves := w.judge.acknowledged, w.judge.moves
	kept := h.db.log.shared(last)
	w.judge.acknowledged, w.judge.moves = kept, nil
	// What is lost is measured in time for which the old primary took writes.
	var first *record
	var span, lost time.Duration
	for r := last; r != kept; r = r.before {
		if r.acknowledged {
			first, lost = r, span
		}
		if !r.first && r.before != nil {
			span += r.at - r.before.at
		}
	}
	if first == nil {
		return
	}
	w.counts["promotions that lost commits"]++
	lossless, accepted := true, false
	for _, m := range moves {
		lossless, accepted = lossless && m.lossless, accepted || m.Intent.AcceptsLoss()
	}
	switch {
	case lossless:
		w.violate(NothingLost, "%s lacks the commit at %s", h.name, first.end)
	case !accepted && lost > rpo:
		w.violate(HonestLoss, "%s lacks %s of commits, and the RPO is %s", h.name, lost, rpo)
	case len(moves) == 1 && moves[0].LossBound != nil && lost > moves[0].LossBound.Std():
		w.violate(HonestLoss, "%s lacks %s of commits, and the bound is %s", h.name, lost, moves[0].LossBound)
	}
}

// checkReplacement comes before a clone or a rewind.
func (w *world) checkReplacement(h, from *host) {
	if last := w.judge.acknowledged; h.db.log.contains(last) && !from.db.log.contains(last) {
		w.violate(NothingLost, "%s is overwritten from %s, which lacks the commit at %s", h.name, from.name, last.end)
	}
}

// unsettled says how the cluster falls short of one protected primary with the right DNS, or nothing.
func (w *world) unsettled(status summary.ServiceStatus) string {
	current, topology := w.judge.service, w.committed().Topology
	if status.State != model.Protected {
		return fmt.Sprintf("it is %s: %s", status.State, status.Reason)
	}
	primary := w.host(current.Holder)
	if last := w.judge.acknowledged; last == nil || last.epoch != current.Epoch || w.now-last.at > time.Second {
		return fmt.Sprintf("%s acknowledges no commits", primary.name)
	}
	for _, node := range topology.Services[service].NodeNames() {
		if p := w.host(node).db.running(); node != primary.name && (p == nil || p.upstream != primary || !p.streams()) {
			return fmt.Sprintf("%s does not stream from %s", node, primary.name)
		}
	}
	for _, name := range topology.ServerNames() {
		s := w.host(name).server
		if s.grantor == nil {
			return fmt.Sprintf("%s is not admitted", name)
		} else if to, answers := s.core.Direct(); !answers {
			return fmt.Sprintf("%s answers no DNS", name)
		} else if to != (model.Placement{Node: primary.name, Region: primary.region}) {
			return fmt.Sprintf("%s sends clients to %s, and the primary is %s in %s", name, state.Name(to), primary.name, primary.region)
		}
	}
	return ""
}
