package agent

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// findings are what the supervisor last found.
type findings struct {
	model.Report
	// began is when it began to look.
	began fencing.Instant
	// heard is when a standby last saw a new heartbeat.
	heard fencing.Instant
	// troubled is when a holder that is not healthy now began to spend its restart budget.
	troubled fencing.Instant
	// progressing is until when such a holder counts as getting on with a start or a stop.
	progressing fencing.Instant
	// well is when the present healthy spell of a primary or a standby began.
	well fencing.Instant
	// byHand is set if a person has stopped PostgreSQL.
	byHand bool
	// fellBack says why the node runs on an earlier configuration.
	fellBack string
}

// reporter tells the servers what is true of the node. It adds to the findings
// what changes with time alone, since the supervisor may be the one that hangs.
type reporter struct {
	*node
	tenure   *tenure
	findings watch.Value[findings]
	hazards  watch.Value[hazards]
	holdings watch.Value[holdings]
	// news changes when the report has changed in a way that cannot wait.
	news watch.Value[struct{}]
}

func (r *reporter) current() model.Report {
	found, a, now := r.findings.Get(), r.assignments.Get(), monotonic.Now()
	report := found.Report
	report.Hazards = r.currentHazards(report.Epoch)
	report.Incarnation, report.GaveUp = r.member.Incarnation, r.tenure.standing.Get().gaveUp
	report.Departure = r.caretaker.departure(a)
	report.Kept, report.FoundBackups = r.kept.Get(), r.currentHoldings(a)
	budget := a.Failover.RestartBudget.Std()
	if report.Archives = r.archiver.Reports(); a.Holder != r.name {
		last := r.grantor.Last(a.Service)
		report.Stamp = last.Stamp
		report.Renewed = last.Epoch == a.Epoch && now.Sub(last.At) < a.Length.Std()
		report.Hearing = found.heard != 0 && now.Sub(found.heard) < max(2*heartbeatEvery, a.Length.Std()/2)
		report.JustStarted = found.well != 0 && now.Sub(found.well) < max(budget, 3*restartPause)
		return report
	}
	report.Stamp = r.tenure.currentProgress().Stamp
	report.JustStarted = found.well != 0 && now.Sub(found.well) < a.Failover.Lease.Std()
	if a.Seized {
		report.Seized = &a
	}
	switch {
	case report.Unfit != "" || report.Epoch != a.Epoch || a.SystemID == "" || report.Phase == model.PhaseUnmanaged:
	case found.troubled != 0 && now.Sub(found.troubled) > budget:
		report.Unfit = fmt.Sprintf("it has not stayed healthy within its restart budget of %s: %s", budget, report.Detail)
		if report.Effort = model.Retrying; now < found.progressing {
			report.Effort = model.Progressing
		}
	case now.Sub(found.began) > budget+heartbeatEvery && report.Phase == model.PhasePrimary:
		report.Unfit = fmt.Sprintf("a write has hung for more than its restart budget of %s", budget)
	case now.Sub(found.began) > max(budget, stuckAfter):
		report.Unfit = "its agent is stuck, perhaps on the disk"
	}
	return report
}

// fresh returns a report on what is true after the call began.
func (r *reporter) fresh(ctx context.Context) (model.Report, error) {
	asked := monotonic.Now()
	r.wake()
	_, err := r.findings.Until(ctx, func(f findings) bool { return f.began >= asked })
	return r.current(), err
}

// notice turns changes of the report, other than its steady advance, into news.
func (r *reporter) notice(ctx context.Context) {
	var last model.Report
	for {
		_, changed := r.findings.Watch()
		report := r.current()
		report.Position.LSN, report.Replayed, report.Stamp, report.CaughtUp = wal.LSN(0), wal.LSN(0), time.Time{}, time.Time{}
		if report.Archives = nil; !reflect.DeepEqual(report, last) {
			last = report
			r.news.Set(struct{}{})
		}
		if !watch.Sleep(ctx, 50*time.Millisecond, changed) {
			return
		}
	}
}

// push keeps one server informed. Every server is, so that a new leader can
// decide at once.
func (r *reporter) push(ctx context.Context, server *api.Peer) {
	for said := false; ; {
		_, news := r.news.Watch()
		if report := r.current(); report.Phase != "" && r.struck.Get() == "" {
			callCtx, cancel := context.WithTimeout(ctx, api.Freshness/2)
			underway, err := api.Call[api.Underway](callCtx, server, api.RouteReport, report)
			cancel()
			if err == nil {
				r.underway.hear(underway)
			} else if model.CodeOf(err) == model.CodeConflict && !said {
				said = true
				r.log.Warn("a server does not accept this agent's reports", "error", err)
			}
		}
		if !watch.Sleep(ctx, api.PushEvery, news) {
			return
		}
	}
}
