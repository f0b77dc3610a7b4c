package rescue

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const promoteTimeout = 30 * time.Minute

// Promote makes the standby whose directory this is the primary, through its running agent.
func Promote(ctx context.Context, dir nodedir.Dir, console Console) error {
	if dir.Identity.Role != model.RoleAgent || dir.Standalone {
		return fmt.Errorf("%s is the directory of %s, not of a database node", dir.Path, dir.Identity)
	}
	ctx, cancel := context.WithTimeout(ctx, promoteTimeout)
	defer cancel()
	self := api.Endpoint{Name: dir.Identity.Name, Address: dir.Address}
	inspect := func() (model.Report, error) {
		return call[model.Report](ctx, dir, model.RoleAgent, self, api.RouteInspect, api.Empty{})
	}
	witness, err := call[model.AgentState](ctx, dir, model.RoleAgent, self, api.RouteNodeAssignment, api.Empty{})
	if err != nil {
		return fmt.Errorf("the agent must be running: %w", err)
	}
	a := witness.Assignment
	if a.Holder == self.Name {
		return fmt.Errorf("%s is the primary already", self.Name)
	}
	if err := requireNoLeader(askAll[api.Ping](ctx, dir, model.RoleServer, a.Servers, api.RoutePing)); err != nil {
		return err
	}
	nodes := map[model.MemberName]model.Address{}
	for name, node := range a.Database.Nodes {
		nodes[name] = node.Address
	}
	reports := askAll[model.Report](ctx, dir, model.RoleAgent, nodes, api.RouteInspect)
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		switch report := reports[name]; {
		case report.Phase == model.PhasePrimary || report.Phase == model.PhasePromoting || report.Epoch > a.Epoch:
			return fmt.Errorf("%s answers, and is %s in epoch %d; nothing was changed", name, report.Phase, report.Epoch)
		case report.Phase == model.PhaseStandby:
			fmt.Fprintf(console.Out, "%s is at %s, with every commit up to %s.\n",
				name, report.Position, report.CaughtUp.UTC().Format(time.DateTime+" UTC"))
		}
	}
	fmt.Fprintf(console.Out, "This makes %s the primary of %s. Nothing can prove that %s has stopped:\n"+
		"if it runs now, or starts where it cannot reach %[1]s, there are two primaries.\n", self.Name, a.Service, a.Holder)
	if len(nodes) > 2 {
		fmt.Fprintf(console.Out,
			"Stop the agents of the other standbys until the servers have reached %s, or they may promote one of those.\n", self.Name)
	}
	if err := console.swear([]model.MemberName{a.Holder}); err != nil {
		return err
	}
	if _, err := call[api.Empty](ctx, dir, model.RoleAgent, self, api.RouteNodeSeize, a.Holder); err != nil {
		return err
	}
	for {
		report, err := inspect()
		switch {
		case err != nil:
			return fmt.Errorf("the promotion goes on, but cannot be followed: %w", err)
		case report.Unfit != "":
			return fmt.Errorf("%s cannot take writes: %s", self.Name, report.Unfit)
		case report.Phase == model.PhasePrimary:
			fmt.Fprintf(console.Out, "%s takes writes at %s, with no standby. Point clients there yourself:\n"+
				"DNS and the other standbys follow when the servers are back.\n", self.Name, a.Database.Nodes[self.Name].Postgres)
			return nil
		}
		watch.Sleep(ctx, 100*time.Millisecond, nil)
	}
}
