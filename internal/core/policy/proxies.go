package policy

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/runbooks"
)

// allowForProxies gives the steps that stop a node the time for which they wait for open transactions.
func (v View) allowForProxies(book runbooks.Runbook) runbooks.Runbook {
	if len(v.Cluster.Topology.ProxiesOf(v.Name)) == 0 {
		return book
	}
	// A standby may restart twice.
	stops := map[runbooks.Kind]int{runbooks.Drain: 1, runbooks.Restart: 2 * len(v.Spec.Nodes())}
	book.Steps = slices.Clone(book.Steps)
	for i, step := range book.Steps {
		book.Steps[i].Deadline += time.Duration(stops[step.Kind]) * v.Spec.Failover.DrainTime()
	}
	return book
}

// ReadLag is how far behind a node's reads are. It is nil unless the node is a running standby in the primary's history,
// and while a suspended lease leaves no heartbeats to go by.
func (v View) ReadLag(node model.MemberName) *model.Duration {
	report, _ := v.Report(node)
	if !slices.Contains(v.Standbys(), node) || report.Phase != model.PhaseStandby || report.SystemID != v.SystemID ||
		!v.Lineage.Contains(replayed(report)) || report.Readable.IsZero() || v.Suspended() {
		return nil
	}
	return new(v.Lag(node) + model.Duration(max(0, report.CaughtUp.Sub(report.Readable))))
}
