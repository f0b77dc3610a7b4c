// Package reporter tells the servers what is true of a node.
package reporter

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// stuckAfter is longer than any pass over a holder that is merely slow.
const stuckAfter = 2 * time.Minute

// World is what a reporter reads.
type World struct {
	Name        model.MemberName
	Incarnation model.Incarnation
	Assignments *leaseholder.Assignments
	Lease       *leaseholder.Holder
	Grantor     *lease.Grantor
	Findings    *watch.Value[reconcile.Findings]
	// Fault is the one that a drill has put on this host, if any.
	Fault    *watch.Value[model.FaultKind]
	Underway *Underway
	// Wake has the reconciler look again at once.
	Wake  watch.Signal
	Log   *slog.Logger
	Clock leaseholder.Clock
	// Describe adds what the agent's other loops know. It must not block.
	Describe func(*model.Report, model.Assignment)
}

// Server takes reports.
type Server interface {
	Report(context.Context, model.Report) (model.Underway, error)
}

// Reporter adds to the reconciler's findings what changes with time alone, since the reconciler may be the one that hangs.
type Reporter struct {
	World
	// news changes when the report has changed in a way that cannot wait.
	news watch.Value[struct{}]
}

// Current is what is true of the node now.
func (r *Reporter) Current() model.Report {
	found, a, now := r.Findings.Get(), r.Assignments.Get(), r.Clock.Now()
	report := found.Report
	report.Incarnation, report.GaveUp = r.Incarnation, r.Lease.GaveUp()
	r.Describe(&report, a)
	budget := a.Failover.RestartBudget.Std()
	if a.Holder != r.Name {
		last := r.Grantor.Last(a.Service)
		report.Stamp = last.Stamp
		report.Renewed = last.Epoch == a.Epoch && now.Sub(last.At) < a.Length.Std()
		report.Hearing = found.Heard != 0 && now.Sub(found.Heard) < max(2*reconcile.HeartbeatEvery, a.Length.Std()/2)
		report.JustStarted = found.Well != 0 && now.Sub(found.Well) < max(budget, 3*reconcile.RestartPause)
		return report
	}
	report.Stamp = r.Lease.Progress().Stamp
	report.JustStarted = found.Well != 0 && now.Sub(found.Well) < a.Failover.Lease.Std()
	if a.Seized {
		report.Seized = &a
	}
	switch {
	case report.Unfit != "" || report.Epoch != a.Epoch || a.SystemID == "" || report.Phase == model.PhaseUnmanaged:
	case found.Troubled != 0 && now.Sub(found.Troubled) > budget:
		report.Unfit = fmt.Sprintf("it has not stayed healthy within its restart budget of %s: %s", budget, report.Detail)
		if report.Effort = model.Retrying; now < found.Progressing {
			report.Effort = model.Progressing
		}
	case now.Sub(found.Began) > budget+reconcile.HeartbeatEvery && report.Phase == model.PhasePrimary:
		report.Unfit = fmt.Sprintf("a write has hung for more than its restart budget of %s", budget)
	case now.Sub(found.Began) > max(budget, stuckAfter):
		report.Unfit = "its agent is stuck, perhaps on the disk"
	}
	return report
}

// Fresh returns a report on what is true after the call began.
func (r *Reporter) Fresh(ctx context.Context) (model.Report, error) {
	asked := r.Clock.Now()
	r.Wake.Raise()
	_, err := r.Findings.Until(ctx, func(f reconcile.Findings) bool { return f.Began >= asked })
	return r.Current(), err
}

// Run turns changes of the report, other than its steady advance, into news.
func (r *Reporter) Run(ctx context.Context) {
	var last model.Report
	for {
		_, changed := r.Findings.Watch()
		report := r.Current()
		report.Position.LSN, report.Replayed, report.Stamp, report.CaughtUp = wal.LSN(0), wal.LSN(0), time.Time{}, time.Time{}
		report.Readable = time.Time{}
		if report.Archives = nil; !reflect.DeepEqual(report, last) {
			last = report
			r.news.Set(struct{}{})
		}
		if !r.Clock.Sleep(ctx, 50*time.Millisecond, changed) {
			return
		}
	}
}

// Push keeps one server informed. Every server is, so that a new leader can
// decide at once.
func (r *Reporter) Push(ctx context.Context, server Server) {
	for said := false; ; {
		_, news := r.news.Watch()
		if report := r.Current(); report.Phase != "" && r.Fault.Get() == "" {
			callCtx, cancel := context.WithTimeout(ctx, api.Freshness/2)
			underway, err := server.Report(callCtx, report)
			cancel()
			if err == nil {
				r.Underway.Hear(underway)
			} else if model.CodeOf(err) == model.CodeConflict && !said {
				said = true
				r.Log.Warn("a server does not accept this agent's reports", "error", err)
			}
		}
		if !r.Clock.Sleep(ctx, api.PushEvery, news) {
			return
		}
	}
}
