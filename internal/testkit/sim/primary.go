package sim

import (
	"cmp"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// primary is what an agent remembers of a holder in one epoch.
type primary struct {
	epoch   fencing.Epoch
	lineage wal.Lineage
	// troubled is when the restart budget began to run, and well when the present healthy spell did.
	troubled, well time.Duration
	beat           time.Duration

	draining   model.RunID
	drainBegan time.Duration

	// version is that of the choice of a synchronous standby, which has been waited on since.
	version uint64
	since   time.Duration
	// from is where the log stood once commits were sure to wait.
	from   wal.LSN
	proven bool
}

// account runs the restart budget.
func (a *agent) account() {
	h := &a.primary
	switch a.found.Lineage = h.lineage; a.found.Phase {
	case model.PhasePrimary:
		if h.well = cmp.Or(h.well, a.now); a.now-h.well > a.disk.assignment.Failover.RestartBudget.Std() {
			h.troubled = 0
		}
	case model.PhaseStopping, model.PhaseStopped:
		h.well, h.troubled = 0, 0
	case model.PhaseStarting, model.PhaseFailed:
		h.well, h.troubled = 0, cmp.Or(h.troubled, a.now)
	default:
		if h.lineage == nil {
			h.troubled = 0
		}
	}
}

func (a *agent) startPrimary(assigned *model.Assignment) model.Phase {
	a.found.Terms = assigned.Terms.Version
	a.setStopped(true)
	log, allotted := a.db.log, assigned.Lineage.Current()
	switch {
	case assigned.SystemID == "":
		a.db.log = cmp.Or(log, &record{end: wal.Position{Timeline: 1, LSN: 1}})
		return model.PhaseWaiting
	case log == nil:
		a.found.Unfit = "its data directory is empty"
	case log.end.Timeline > allotted, log.end.Timeline < allotted && assigned.Established(), !assigned.Lineage.Contains(wal.Position{Timeline: log.end.Timeline}):
		a.found.Unfit = "its data is on another timeline"
	}
	if a.found.Unfit != "" {
		a.setFit(0)
		return model.PhaseFailed
	}
	a.setFit(assigned.Epoch)
	switch grant, ok := a.leased(); {
	case !ok:
		return model.PhaseWaiting
	case log.end.Timeline < allotted:
		return a.start(grant, 0)
	default:
		return a.start(grant, allotted)
	}
}

func (a *agent) tendPrimary(assigned *model.Assignment, postmaster *postmaster) model.Phase {
	a.setFit(assigned.Epoch)
	if postmaster.grant.Epoch == assigned.Epoch {
		a.found.Terms = postmaster.grant.Terms
	}
	if a.Bug == ResumeUnarmed && postmaster.grant.Deadline == fencing.Forever && assigned.Paused {
		a.found.Terms = assigned.Terms.Version
	}
	if !postmaster.ready {
		return model.PhaseStarting
	}
	a.found.Position = a.db.log.end
	switch allotted := assigned.Lineage.Current(); {
	case postmaster.writable:
	case postmaster.promoting:
		return model.PhasePromoting
	case a.db.log.end.Timeline < allotted && !assigned.Established():
		if grant, ok := a.leased(); !ok || !postmaster.arm(grant) {
			return model.PhaseWaiting
		}
		postmaster.promote(allotted)
		return model.PhasePromoting
	default:
		a.db.stop()
		return model.PhaseFailed
	}
	a.setStopped(false)
	if h := &a.primary; h.well == 0 || a.now-h.beat >= 900*ms {
		postmaster.write().heartbeat, h.beat = a.wall(), a.now
		if h.lineage == nil {
			h.lineage, h.troubled = a.db.log.lineage(), 0
		}
	}
	if assigned.Database.Durability.Waits() {
		a.watchStandbys(assigned, postmaster)
	}
	a.configure(postmaster)
	return model.PhasePrimary
}

func (a *agent) watchStandbys(assigned *model.Assignment, postmaster *postmaster) {
	h, sync := &a.primary, assigned.Sync
	if h.since == 0 || h.version != sync.Version {
		h.version, h.since, h.from, h.proven = sync.Version, a.now, 0, false
	} else if h.well == 0 {
		h.since = a.now
	}
	report := model.SyncReport{Version: sync.Version}
	for _, node := range assigned.Nodes {
		if f, seen := postmaster.followers[node]; seen && a.now-f.moved < time.Second && h.since != a.now {
			report.Close = append(report.Close, node)
		}
	}
	awaited := postmaster.followers[sync.Node]
	report.Stalled = sync.Node != "" && a.now-max(h.since, awaited.moved) > min(5*time.Second, assigned.Failover.Lease.Std())
	switch {
	case sync.Node == "" || postmaster.awaited != sync.Node:
		h.from, h.proven = 0, false
	case h.proven:
	case h.from == 0 && sync.Lossless && h.since == a.now:
		h.proven = true
	case h.from == 0:
		h.from = a.db.log.end.LSN
	default:
		h.proven = awaited.flushed >= h.from
	}
	report.Proven = h.proven
	a.found.Sync = report
}

func (a *agent) draining(assigned *model.Assignment) bool {
	if h := &a.primary; h.draining != assigned.Draining {
		h.draining, h.drainBegan = assigned.Draining, a.now
	}
	return assigned.Draining != 0 && a.now-a.primary.drainBegan < 30*time.Second
}

func (a *agent) drain(postmaster *postmaster) model.Phase {
	a.setFit(a.primary.epoch)
	if a.found.Shutdown = a.db.shutdown; a.db.shutdown != 0 {
		a.setStopped(true)
	}
	if postmaster == nil {
		return model.PhaseStopped
	}
	postmaster.shutDown()
	return model.PhaseStopping
}
