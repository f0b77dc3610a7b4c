package sim

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

var (
	adviceToReadmit = regexp.MustCompile(`the (\w+) that runs is not the copy`)
	adviceToRetry   = regexp.MustCompile(`drctl run retry (\d+)`)
	adviceToAdd     = regexp.MustCompile(`add (\w+) to the topology again`)
	adviceToMove    = regexp.MustCompile(`drctl failover \w+(?: --to (\w+))?((?: --override [\w-]+| --accept-data-loss| --assume-fenced)*)`)
	overrides       = regexp.MustCompile(`--override ([\w-]+)`)
)

// heed does what a status tells a person to.
func (w *world) heed(status summary.ServiceStatus) {
	if words := adviceToReadmit.FindStringSubmatch(strings.Join(status.Warnings, "\n")); words != nil {
		w.counts["by a person: members admitted again"]++
		h := w.host(model.MemberName(words[1]))
		h.endProcess()
		h.disk.member = nil
		h.adjust()
	} else if words := adviceToRetry.FindStringSubmatch(status.Reason); words != nil {
		w.counts["by a person: retries"]++
		id, _ := strconv.Atoi(words[1])
		w.command("retries run "+words[1], commands.RetryRun{Run: model.RunID(id)})
	} else if strings.Contains(status.Reason, "but first: drctl run abort") {
		w.counts["by a person: aborts"]++
		w.command("aborts the run", commands.AbortRun{Run: status.Run})
	} else if words := adviceToAdd.FindStringSubmatch(status.Reason); words != nil {
		w.counts["by a person: standbys put back"]++
		next := w.weather.shape
		next.nodes += words[1] + " "
		w.apply(next)
	} else if status.State == model.Blocked {
		w.goAhead(*status.Refusal)
	} else if status.State == model.Down {
		w.goAhead(model.Refusal{Rule: "healthy-target", Command: status.Reason})
	}
}

// refused has the operator read an error, and once the faults have stopped do what it says.
func (s *serverProcess) refused(err error) {
	s.tell(s.name, "refuses: %v", err)
	if failure, ok := errors.AsType[*model.Error](err); ok && failure.Refusal != nil && s.now > s.weather.calm+patience {
		s.goAhead(*failure.Refusal)
	}
}

func (w *world) goAhead(refusal model.Refusal) {
	words := adviceToMove.FindStringSubmatch(strings.Join(append([]string{refusal.Command}, refusal.Details...), "; "))
	if words == nil {
		return
	}
	w.counts["by a person: failovers past the rule "+refusal.Rule]++
	request := model.FailoverRequest{To: words[1], AcceptDataLoss: strings.Contains(words[2], "--accept-data-loss")}
	for _, override := range overrides.FindAllStringSubmatch(words[2], -1) {
		request.Override = append(request.Override, override[1])
	}
	if strings.Contains(words[2], "--assume-fenced") {
		w.vouch(request)
	} else {
		w.move(state.Failover, request)
	}
}
