package readiness

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/runbooks"
)

// last finds the newest record that matches.
func (s subject) last(matches func(model.Record) bool) (model.Record, bool) {
	for _, record := range slices.Backward(s.History.Records) {
		if matches(record) {
			return record, true
		}
	}
	return model.Record{}, false
}

func (s subject) checkDrill() summary.Finding {
	last, ran := s.last(func(r model.Record) bool { return r.Drill != nil })
	moved, measured := s.last(func(r model.Record) bool { return r.Drill != nil && r.Drill.Measured != nil && r.Succeeded() })
	switch drills := slices.Collect(maps.Values(s.Cluster.Topology.Drills)); {
	case !ran && slices.ContainsFunc(drills, func(d model.Drill) bool { return d.Service == s.Name }):
		return warning("choose one from drctl drill list, and run it with drctl drill run", "it has never had a drill")
	case !ran:
		return warning("add one under drills, and run it with drctl drill run", "it has never had a drill")
	case !last.Succeeded():
		return warning(fmt.Sprintf("mend the cause, and: drctl drill run %s", last.Drill.Name), "the last drill, %s, ended as %s: %s",
			last.Drill.Name, last.Status, last.Error)
	case !measured:
		return warning("run a drill of the kind switchover or game-day", "it has had only rehearsals, the last %s ago",
			short(s.Now.Sub(last.Ended)))
	case s.Now.Sub(moved.Ended) > s.Spec.Readiness.DrillWithin.Std():
		return warning(fmt.Sprintf("drctl drill run %s", moved.Drill.Name), "the last %s was %s ago",
			moved.Drill.Depth, short(s.Now.Sub(moved.Ended)))
	}
	return ok("the %s %s passed %s ago", moved.Drill.Depth, moved.Drill.Name, short(s.Now.Sub(moved.Ended)))
}

// checkRunbook counts a version as rehearsed once a drill or a real move has used it.
func (s subject) checkRunbook() (finding summary.Finding) {
	for _, name := range []model.RunbookName{s.Spec.Runbooks.Failover, s.Spec.Runbooks.Switchover} {
		book, _ := s.Cluster.Runbook(name)
		if book.Version == 0 {
			continue
		}
		rehearsed := 0
		for _, r := range s.History.Records {
			if r.Succeeded() && r.Runbook == book.Name {
				rehearsed = max(rehearsed, r.RunbookVersion)
			} else if r.Succeeded() && r.Drill != nil && r.Drill.Depth == model.Rehearsal && r.Drill.Runbook == name {
				rehearsed = max(rehearsed, r.Drill.RunbookVersion)
			}
		}
		const fix = "run a drill that uses it"
		if rehearsed == 0 {
			return warning(fix, "%s has never been rehearsed", name)
		} else if rehearsed != book.Version {
			return warning(fix, "%s has changed since it was rehearsed: it is at version %d, not %d", name, book.Version, rehearsed)
		}
		finding = ok("its runbooks are as they were rehearsed")
	}
	return finding
}

func (s subject) checkRestoreTest() summary.Finding {
	fix := "drctl backup verify " + string(s.Name)
	switch last, ran := s.last(func(r model.Record) bool { return r.Kind == model.RecordTest }); {
	case !s.Spec.Engine().HasData:
		return summary.Finding{}
	case s.Spec.Schedules() == nil && s.Spec.Engine().ProviderBacksUp:
		return warning("give it a backup section", "its backups are never tested")
	case s.Spec.Schedules() == nil:
		return warning("give it a backup section", "it has no backups")
	case !ran:
		return warning(fix, "no backup has been tested")
	case !last.Succeeded() && s.target.Cold:
		return failure("mend the cause, and: "+fix, "the last restore test failed: %s", last.Error)
	case !last.Succeeded():
		return warning("mend the cause, and: "+fix, "the last restore test failed: %s", last.Error)
	case s.Now.Sub(last.Ended) > s.Spec.Readiness.TestWithin.Std():
		return warning(fix, "the last restore test was %s ago", short(s.Now.Sub(last.Ended)))
	default:
		return ok("a restore test passed %s ago", short(s.Now.Sub(last.Ended)))
	}
}

// predict adds up what a lost region would cost a client. The lease has run out by
// the time that the loss is known, so the fence takes no more.
func (s subject) predict() []summary.Part {
	failover := s.Spec.Failover
	decide := summary.Part{Name: "decide", Basis: "a person's time is not counted"}
	if failover.Mode == model.Automatic {
		decide.Basis = "automatic"
	} else if failover.TimeoutApproves {
		decide.Length, decide.Basis = failover.ApprovalTimeout, "at most the approval's timeout"
	}
	medians, runs := s.StepMedians(model.RecordFailover, model.RecordSwitchover)
	basis := fmt.Sprintf("the median of its last %d moves", runs)
	if runs == 0 {
		basis = "assumed, since it has never moved"
	}
	restore, tested := s.last(func(r model.Record) bool { return r.Kind == model.RecordTest && r.RTO != nil })
	book, _ := s.Cluster.Topology.Runbook(s.Spec.FailoverRunbook())
	until := func(kind runbooks.Kind, scaling bool) (end time.Duration) {
		ends := policy.StepEnds(book, func(step runbooks.Step) time.Duration {
			switch outside, waits := s.outsideTime(step); {
			case waits:
				return outside
			case step.Kind == runbooks.Wait:
				return step.With.Duration
			case step.Kind == runbooks.Restore && tested && s.target.Cold:
				return restore.RTO.Std()
			case step.Kind == runbooks.Fence, step.Kind == runbooks.Restore && !s.target.Cold, step.Kind == runbooks.Scale && !scaling:
				return 0
			case step.Kind == runbooks.Promote && runs == 0 && s.Spec.Engine().HasData:
				return s.Spec.Engine().PromotionTime
			}
			return medians[step.ID]
		})
		for _, step := range book.Steps {
			if step.Kind == kind {
				end = max(end, ends[step.ID])
			}
		}
		return end
	}
	promote := summary.Part{Name: "promote", Length: model.Duration(until(runbooks.DNS, false)), Basis: s.outsideBasis(basis)}
	scale := summary.Part{
		Name: "scale", Length: model.Duration(until(runbooks.DNS, true)) - promote.Length,
		Basis: "beyond the promotion, beside which it runs; " + basis,
	}
	if s.target.Cold && tested {
		promote.Basis = "with the time of the last restore test"
	} else if s.target.Cold && runs == 0 {
		promote.Basis = "without the restore, which has never been timed"
	}
	if len(s.Spec.Capacity) == 0 {
		scale.Basis = "there is no capacity to scale"
	} else if runs == 0 {
		scale.Basis = "not known, since it has never moved"
	}
	return []summary.Part{{Name: "detect", Length: failover.Lease, Basis: "the lease"}, decide, promote, scale,
		{Name: "ttl", Length: s.Spec.TTL(), Basis: "the longest of its records"}}
}

// checkFencers says what a failover's proof would rest on. Whether the servers can use the fencers is part of [Access].
func (s subject) checkFencers() summary.Finding {
	const byHand = "be ready to run drctl failover --assume-fenced"
	fencers := s.Spec.Fencers
	switch calling := slices.IndexFunc(fencers, model.Fencer.CallsAWS); {
	case s.Spec.Engine().NeedsFencer && !s.Spec.HasProvingFencer():
		return warning("add a fencer, or "+byHand,
			"nothing could show that the old primary has stopped, so a failover rests on a person's word")
	case calling >= 0:
		return warning(byHand, "%s needs the API of %s, so a failover waits for a person if that is lost too",
			state.FencerName(s.Spec, calling), s.Here().Region)
	case len(fencers) == 0:
		return summary.Finding{}
	}
	return ok("every fencer must confirm before a promotion")
}

// outsideTime is how long a step would wait for a fencer or for AWS, and false for a step that would not.
func (s subject) outsideTime(step runbooks.Step) (length time.Duration, waits bool) {
	// A switchover asks no fencer, and is another operation at AWS.
	medians, runs := s.StepMedians(model.RecordFailover)
	switch {
	case step.Kind == runbooks.Fence && len(s.Spec.Fencers) > 0:
		for _, fencer := range s.Spec.Fencers {
			length = max(length, fencer.ConnectionLifetime.Std())
		}
		return max(length, medians[step.ID]), true
	case !s.Spec.Engine().ProviderPromotes:
	case step.Kind == runbooks.Promote && runs == 0:
		return s.Spec.Engine().PromotionTime, true
	case step.Kind == runbooks.FirstWrite:
		return medians[step.ID], true
	}
	return 0, false
}

// outsideBasis adds to the basis of a predicted promotion what [subject.outsideTime] could not know.
func (s subject) outsideBasis(basis string) string {
	switch _, runs := s.StepMedians(model.RecordFailover); {
	case runs > 0:
	case s.Spec.Engine().ProviderPromotes:
		return "assumed, since it has never failed over"
	case len(s.Spec.Fencers) > 0:
		return basis + "; its fencers have never been timed"
	}
	return basis
}
