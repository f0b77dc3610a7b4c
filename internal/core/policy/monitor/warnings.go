package monitor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

// probeWarnings gives the error of each probe that fails, in the words of the first server that has one.
func probeWarnings(v policy.View) (warnings []string) {
	failing := map[string][]model.MemberName{}
	for _, server := range slices.Sorted(maps.Keys(v.Votes)) {
		for target := range v.Votes[server].Failures {
			failing[target] = append(failing[target], server)
		}
	}
	for _, target := range slices.Sorted(maps.Keys(failing)) {
		servers := failing[target]
		warnings = append(warnings,
			fmt.Sprintf("the probes of %s fail from %s: %s", target, state.List(servers), v.Votes[servers[0]].Failures[target]))
	}
	return warnings
}

// hazardWarnings are no alerts, since tables fill and empty too often to tell anybody each time.
func hazardWarnings(v policy.View) (warnings []string) {
	if names := v.Unprotected().Unlogged; names.Count > 0 && !v.Spec.Failover.AcceptUnloggedLoss && len(v.Spec.Nodes()) > 1 {
		warnings = append(warnings,
			fmt.Sprintf("a failover would empty these unlogged tables and sequences, and a switchover needs consent: %s; "+
				"make them logged, or set failover.accept_unlogged_loss", names))
	}
	for _, node := range v.Standbys() {
		if trouble := ReplayTrouble(v, node); trouble != "" {
			warnings = append(warnings, trouble)
		}
	}
	return warnings
}

// ReplayTrouble says why a standby might not take writes in time after a promotion, or nothing.
func ReplayTrouble(v policy.View, node model.MemberName) string {
	report := v.Reports[node]
	if report.Hazards == nil || report.Phase != model.PhaseStandby {
		return ""
	}
	switch replay, rto := report.Hazards.Replay, v.Spec.Objectives.RTO; {
	case replay.Paused:
		return fmt.Sprintf("the replay on %s is paused; to go on, run there: select pg_wal_replay_resume()", node)
	case replay.Delay > 0:
		return fmt.Sprintf("the replay on %s is delayed by %s; remove recovery_min_apply_delay", node, replay.Delay)
	case replay.Stuck:
		return fmt.Sprintf("the replay on %s is stuck: it receives WAL and applies none; see its postgres.log", node)
	case replay.Behind > 0 && replay.Behind+v.Spec.Failover.Lease > rto:
		return fmt.Sprintf("the replay on %s is %s behind, so it may not take writes within the RTO of %s; "+
			"end long queries there, or give it faster disks",
			node, policy.Seconds(replay.Behind.Std()), rto)
	}
	return ""
}

// leftFenced recalls what fencers have done, in the last move or since.
func leftFenced(v policy.View) (warnings []string) {
	var said []string
	promotions := 0
	for _, run := range slices.Backward(v.Cluster.Runs) {
		if run.Service != v.Name || run.Traits().Delegates {
			continue
		} else if run.Promoted {
			promotions++
		}
		if promotions > 1 {
			break
		}
		undo := slices.DeleteFunc(slices.Clone(run.Fencing.Undo), func(text string) bool { return slices.Contains(said, text) })
		if said = append(said, undo...); len(undo) == 0 || run.Status == model.RunRunning {
			continue
		}
		warnings = append(warnings, fmt.Sprintf("the fencers of run %d acted on %s; %s: %s",
			run.ID, state.Name(run.From), engineOf(v).whenToUnfence(v, run.From.Region), strings.Join(undo, "; ")))
	}
	return warnings
}
