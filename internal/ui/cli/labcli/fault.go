package labcli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/network"
)

// target is what a fault hits. Region is set if that is a whole region.
type target struct {
	region model.RegionName
	parts  []lab.Part
}

type action struct {
	done       string
	regionOnly bool
	apply      func(*lab.Lab, target) error
}

var actions = map[string]action{
	"kill":      {done: "Killed", apply: kill},
	"restart":   {done: "Restarted", apply: restart},
	"freeze":    {done: "Froze", apply: func(l *lab.Lab, t target) error { return l.Freeze(t.parts...) }},
	"thaw":      {done: "Thawed", apply: func(l *lab.Lab, t target) error { return l.Thaw(t.parts...) }},
	"partition": {done: "Cut off", regionOnly: true, apply: func(l *lab.Lab, t target) error { return l.Partition(t.region) }},
	"deafen":    {done: "Deafened", regionOnly: true, apply: func(l *lab.Lab, t target) error { return l.Cut(t.region, network.Inbound) }},
	"mute":      {done: "Muted", regionOnly: true, apply: func(l *lab.Lab, t target) error { return l.Cut(t.region, network.Outbound) }},
	"heal":      {done: "Reconnected", regionOnly: true, apply: func(l *lab.Lab, t target) error { return l.Heal(t.region) }},
}

func kill(l *lab.Lab, t target) error {
	if t.region == "" {
		return l.Kill(t.parts...)
	}
	_, err := l.KillRegion(t.region)
	return err
}

func restart(l *lab.Lab, t target) error {
	if t.region != "" {
		return l.RestartRegion(t.region)
	}
	return errors.Join(l.Kill(t.parts...), l.Start(t.parts[0].Member))
}

func faultCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fault ACTION TARGET",
		Short: "Break or mend a part of a running lab",
		Long: `Break or mend a part of a running lab.

ACTION is one of:
  kill, restart     end the target with no warning; end it and start it again
  freeze, thaw      stop its processes where they are; let them go on
  partition, heal   cut a region off; join it again (needs lab up --namespaces)
  deafen, mute      drop only what enters a region, or leaves it, until heal

TARGET is a region (sao-paulo), a member (s1, db1, app1, web), or one process of
a database node (db1/agent, db1/guard, db1/postgres).`,
		Example: "  drctl lab fault kill sao-paulo\n  drctl lab fault restart sao-paulo\n  drctl lab fault freeze db1/agent",
		Args:    arguments(cobra.ExactArgs(2)),
	}
	dir := dirFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		action, ok := actions[args[0]]
		if !ok {
			return usagef("there is no action %q; choose from %s", args[0], strings.Join(slices.Sorted(maps.Keys(actions)), ", "))
		}
		l, err := lab.Open(*dir)
		if err != nil {
			return err
		}
		target, err := findTarget(l, args[1])
		if err != nil {
			return err
		}
		if action.regionOnly && target.region == "" {
			return usagef("%s takes a region, and %s is not one", args[0], args[1])
		}
		result := fault{Action: args[0], Target: args[1], Time: time.Now().UTC()}
		if err := action.apply(l, target); err != nil {
			return err
		}
		return report(cmd, result)
	}
	return cmd
}

func findTarget(l *lab.Lab, name string) (target, error) {
	targets := map[string]target{}
	for _, region := range lab.Regions {
		targets[string(region)] = target{region, lab.Parts(l.In(region)...)}
	}
	for _, m := range l.Members {
		targets[string(m.Name)] = target{parts: lab.Parts(m)}
	}
	for _, part := range lab.Parts(l.Of(lab.Agent)...) {
		targets[fmt.Sprintf("%s/%s", part.Member.Name, part.Kind)] = target{parts: []lab.Part{part}}
	}
	found, ok := targets[name]
	if !ok {
		return found, usagef("the lab has no %q; choose from %s", name, strings.Join(slices.Sorted(maps.Keys(targets)), ", "))
	}
	return found, nil
}

type fault struct {
	Action string    `json:"action"`
	Target string    `json:"target"`
	Time   time.Time `json:"time"`
}

func (f fault) String() string {
	return fmt.Sprintf("%s %s at %s.", actions[f.Action].done, f.Target, f.Time.Format("15:04:05.000 MST"))
}
