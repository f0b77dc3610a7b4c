package readiness

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

func (s subject) checkTarget() summary.Finding {
	switch status := s.status; {
	case s.refusal != nil:
		return failure("see: drctl status "+string(s.Name),
			"%s", strings.Join(append([]string{s.refusal.Reason}, s.refusal.Details...), "; "))
	case stopped(status.State):
		return ok("%s can take over", state.Name(s.target.Placement))
	case status.State == model.Protected, status.State == model.Paused:
		return ok("%s", strings.TrimPrefix(status.Reason, "automation is paused; "))
	default:
		return failure("see: drctl status "+string(s.Name), "it is %s: %s", status.State, status.Reason)
	}
}

func (s subject) checkAutomation() summary.Finding {
	if s.Suspended() {
		return failure("start the agent of "+string(s.Holder), "the lease of %s is suspended, so a failover would need a person's word",
			s.Holder)
	}
	const paused = "automation is paused, so nothing would start a failover"
	switch {
	case s.Spec.Failover.Mode == model.Manual:
	case s.Cluster.Paused:
		return failure("drctl resume", paused)
	case s.Paused:
		return failure("drctl resume "+string(s.Name), paused)
	}
	return summary.Finding{}
}

// pair returns what the primary and the target say of PostgreSQL, if both do.
func (s subject) pair() (primary, target summary.DatabaseFacts, known bool) {
	from, to := s.Members[s.Holder], s.Members[s.target.Node]
	if from.Database == nil || to.Database == nil || from.Error != "" || to.Error != "" {
		return primary, target, false
	}
	return *from.Database, *to.Database, true
}

// slowReplay is how much log a standby may have received and not yet applied.
const slowReplay = 256 << 20

func (s subject) checkReplay() summary.Finding {
	node, report := s.target.Node, s.Reports[s.target.Node]
	_, target, known := s.pair()
	switch backlog := int64(report.Position.LSN) - int64(report.Replayed); {
	case node == "", stopped(s.status.State) && !known:
		return summary.Finding{}
	case !known:
		var why error
		for _, name := range []model.MemberName{s.Holder, node} {
			if member := s.Members[name]; member.Err != nil || member.Error != "" {
				why = fmt.Errorf("%s: %w", name, cmp.Or(member.Err, errors.New(member.Error)))
			}
		}
		return failure("see the agent's log", "the nodes cannot be compared: %v", why)
	case s.target.Cold:
		return summary.Finding{}
	case target.ReplayPaused:
		return failure(fmt.Sprintf("on %s: select pg_wal_replay_resume()", node),
			"%s has paused its replay, and would have to catch up before it took a write", node)
	case target.Settings["recovery_min_apply_delay"] != "0":
		return failure("remove recovery_min_apply_delay", "%s replays %s late, and would have to catch up before it took a write",
			node, target.Settings["recovery_min_apply_delay"])
	case monitor.ReplayTrouble(s.View, node) != "":
		return failure("see: drctl status "+string(s.Name), "%s", monitor.ReplayTrouble(s.View, node))
	case backlog > slowReplay:
		return warning("end long queries on it, or give it faster disks", "%s has %d MiB of WAL to replay before it could take a write",
			node, backlog>>20)
	default:
		return ok("%s has %d KiB of WAL to replay", node, max(0, backlog)>>10)
	}
}

func (s subject) checkVersions() summary.Finding {
	primary, target, known := s.pair()
	major := func(version string) string { before, _, _ := strings.Cut(version, "."); return before }
	fix := "install the same version on every node, and run drctl restart " + string(s.Name)
	switch {
	case !known:
		return summary.Finding{}
	case major(primary.Version) != major(target.Version):
		return failure(fix, "%s runs PostgreSQL %s, and %s has %s", s.Holder, primary.Version, s.target.Node, target.Version)
	case primary.Version != target.Version:
		return warning(fix, "%s runs PostgreSQL %s, and %s has %s", s.Holder, primary.Version, s.target.Node, target.Version)
	}
	return ok("both have PostgreSQL %s", primary.Version)
}

func (s subject) checkUnlogged() summary.Finding {
	switch names := s.Unprotected().Unlogged; {
	case !s.Spec.Engine().HasAgents:
		return summary.Finding{}
	case names.Count == 0:
		return ok("no unlogged table holds data")
	case s.Spec.Failover.AcceptUnloggedLoss:
		return ok("any move empties these unlogged tables and sequences, as the topology accepts: %s", names)
	default:
		return warning(fmt.Sprintf("ALTER TABLE ... SET LOGGED, or set services.%s.failover.accept_unlogged_loss: true", s.Name),
			"any move empties these unlogged tables and sequences: %s", names)
	}
}

func (s subject) checkDurability() summary.Finding {
	unprotected := s.Unprotected()
	if unprotected.Unlogged = (model.Names{}); !unprotected.IsZero() {
		return warning("set synchronous_commit, fsync and full_page_writes to on there", "a failover could lose %s", unprotected)
	}
	return summary.Finding{}
}

func (s subject) checkDisk() summary.Finding {
	// A new primary keeps WAL for the old one and for the archive.
	const least, comfortable = 1 << 30, 10 << 30
	primary, target, known := s.pair()
	spare, fix := target.Free, "make room in the file system of "+s.Spec.Nodes()[s.target.Node].DataDir
	if s.target.Cold {
		spare -= primary.Bytes
	}
	switch text := fmt.Sprintf("%s has %d MiB free, and the database has %d MiB", s.target.Node, target.Free>>20, primary.Bytes>>20); {
	case !known:
		return summary.Finding{}
	case spare < least:
		return failure(fix, "%s", text)
	case spare < max(comfortable, primary.Bytes/10):
		return warning(fix, "%s", text)
	default:
		return ok("%s", text)
	}
}

// checkCopies asks for three copies of the data, one elsewhere and one that nobody can change.
func (s subject) checkCopies() summary.Finding {
	if !s.Spec.Engine().HasAgents {
		return summary.Finding{}
	}
	var copies []string
	var elsewhere, immutable bool
	for name, node := range s.Spec.Nodes() {
		if report, _ := s.Report(name); name == s.Holder || report.Phase == model.PhaseStandby {
			copies, elsewhere = append(copies, string(name)), elsewhere || node.Region != s.Here().Region
		}
	}
	for name := range s.Backups.Latest {
		if repository := s.Cluster.Topology.Repositories[name]; !s.Spec.Backup.Traits().UsesRepositories ||
			slices.Contains(s.Spec.Backup.Repositories, name) {
			copies, elsewhere = append(copies, string(name)), elsewhere || (repository.Region != "" && repository.Region != s.Here().Region)
			immutable = immutable || repository.S3.ObjectLock.Mode != ""
		}
	}
	slices.Sort(copies)
	switch text := fmt.Sprintf("the data is in %s", state.List(copies)); {
	case !elsewhere && s.refusal != nil:
		return failure("add a node or a repository in another region", "%s, and none is outside %s", text, s.Here().Region)
	case len(copies) < 3:
		return warning("add a standby or a repository", "%s, which is fewer than three copies", text)
	case !immutable:
		return warning("add an S3 repository with object_lock", "%s, and none is known to be immutable", text)
	default:
		return ok("%s, with one elsewhere and one immutable", text)
	}
}

func (s subject) checkSlots() summary.Finding {
	if s.target.Node == "" || len(s.Reports[s.Holder].Slots) == 0 {
		return summary.Finding{}
	}
	if lost := s.LostSlots(s.target.Node); len(lost) > 0 {
		return warning("from PostgreSQL 17, make logical slots with failover; give a physical slot a twin on the standby",
			"a failover to %s would lose these slots, whose consumers would have to start afresh: %s",
			s.target.Node, strings.Join(lost, ", "))
	}
	return ok("%s has a copy of every replication slot", s.target.Node)
}
