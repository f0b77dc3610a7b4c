package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/review"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/server/peers"
)

// maxFileName bounds the label that every problem of a file repeats.
const maxFileName = 1000

func (a *API) apply(ctx context.Context, r api.Request[api.ApplyRequest]) (api.ApplyResult, error) {
	if name := r.Body.FileName; len(name) > maxFileName {
		return api.ApplyResult{}, model.Errorf(model.CodeTooLarge, "the file's name has %d bytes, and the limit is %d",
			len(name), maxFileName)
	}
	next, err := config.Parse(r.Body.FileName, r.Body.File)
	if err != nil {
		return api.ApplyResult{}, model.Errorf(model.CodeInvalid, "%v", err)
	}
	current := a.Store.Get()
	if err := cmp.Or(a.checkServers(next), commands.CheckTopology(current, next)); err != nil {
		return api.ApplyResult{}, err
	}
	result := api.ApplyResult{
		Version: current.TopologyVersion, Changes: append([]string{}, review.Diff(current.Topology, next)...),
		Warnings: review.Warnings(next),
	}
	if len(result.Changes) == 0 && len(current.TopologyFile) == 0 {
		result.Changes = []string{"+ the text of the file, to keep with the backups"}
	}
	for _, name := range review.ChangedListeners(next, current.Topology) {
		result.Warnings = append(result.Warnings,
			fmt.Sprintf("%s takes its listeners from its directory: run drctl init again, copy its node.json and restart it", name))
	}
	untried, err := a.tryOnNodes(ctx, current.Topology, next)
	if err != nil {
		return api.ApplyResult{}, err
	}
	result.Warnings = slices.Concat(result.Warnings, untried, a.consequences(ctx, current, next), a.durabilityNotes(ctx, current, next))
	if result.Risks = review.Risks(current.Topology, next); r.Body.DryRun || len(result.Changes) == 0 {
		return result, nil
	}
	if err := r.Body.CheckConsent(result.Risks, "drctl apply -f FILE"); err != nil {
		return api.ApplyResult{}, err
	}
	// The risks are those of the change from this version, and of no later one.
	if planned := r.Body.IfVersion; planned != nil && *planned > current.TopologyVersion {
		return api.ApplyResult{}, model.Errorf(model.CodeConflict, "the topology is at version %d, not %d",
			current.TopologyVersion, *planned)
	}
	change := commands.SetTopology{
		IfVersion: *cmp.Or(r.Body.IfVersion, &current.TopologyVersion), Topology: next, File: r.Body.File,
		Changes: append(consented(result.Risks), result.Changes...),
	}
	after, err := a.Store.Propose(ctx, r.Caller.String(), change)
	if err != nil {
		return api.ApplyResult{}, err
	}
	result.Version, result.Applied = after.TopologyVersion, true
	return result, nil
}

// checkServers refuses a file for another cluster, and a first file with other servers than those that formed it.
func (a *API) checkServers(next model.Topology) error {
	if next.Cluster != a.Dir.Cluster {
		return model.Errorf(model.CodeInvalid, "the file describes the cluster %q, but these servers are %q", next.Cluster, a.Dir.Cluster)
	}
	if a.Store.Get().TopologyVersion == 0 && !maps.Equal(next.ServerAddresses(), a.Dir.Servers) {
		var servers []string
		for _, name := range slices.Sorted(maps.Keys(a.Dir.Servers)) {
			servers = append(servers, fmt.Sprintf("%s at %s", name, a.Dir.Servers[name]))
		}
		return model.Errorf(model.CodeInvalid, "the first topology must have the servers that formed the cluster: %s", state.List(servers))
	}
	return nil
}

// consented has a line for the audit trail on each consent that a change has used.
func consented(risks []summary.Risk) (lines []string) {
	for _, consent := range []summary.Consent{summary.CorruptionRisk, summary.BackupLoss} {
		var accepted []string
		for _, risk := range risks {
			if risk.Consent == consent {
				accepted = append(accepted, risk.What)
			}
		}
		if len(accepted) > 0 {
			lines = append(lines, fmt.Sprintf("(with %s: %s)", consent.Flag(), strings.Join(accepted, "; ")))
		}
	}
	return lines
}

// tryOnNodes refuses a topology with a new parameter or access rule that a node's PostgreSQL rejects.
// A node that does not answer gets a note, since a topology must be able to change while a region is lost.
func (a *API) tryOnNodes(ctx context.Context, current, next model.Topology) (notes []string, err error) {
	var mu sync.Mutex
	var calls sync.WaitGroup
	objectors := map[string][]model.MemberName{}
	for name, spec := range next.Services {
		old := current.Services[name]
		if old.Database == nil || spec.Database == nil {
			continue
		}
		order := trialOrder(*old.Database, *spec.Database)
		for _, node := range old.NodeNames() {
			if _, kept := spec.Nodes()[node]; !kept || len(order.Changed)+len(order.HBA) == 0 {
				continue
			}
			calls.Go(func() {
				objections, err := peers.AskAgent[[]string](ctx, a.Peers, node, api.RouteNodeTrial, order, api.TrialWait)
				mu.Lock()
				defer mu.Unlock()
				for _, objection := range objections {
					objectors[objection] = append(objectors[objection], node)
				}
				if err != nil {
					notes = append(notes,
						fmt.Sprintf("%s could not try the new configuration out (%v); drctl status will name what it rejects", node, err))
				}
			})
		}
	}
	calls.Wait()
	if len(objectors) == 0 {
		return slices.Sorted(slices.Values(notes)), nil
	}
	var lines []string
	for _, objection := range slices.Sorted(maps.Keys(objectors)) {
		lines = append(lines, fmt.Sprintf("PostgreSQL on %s rejects %s",
			state.List(slices.Sorted(slices.Values(objectors[objection]))), objection))
	}
	return nil, model.Errorf(model.CodeInvalid, "%s", strings.Join(lines, "\n"))
}

func trialOrder(old, next model.Database) api.TrialOrder {
	order := api.TrialOrder{Parameters: next.Parameters}
	for name, value := range next.Parameters {
		if was, had := old.Parameters[name]; !had || was != value {
			order.Changed = append(order.Changed, name)
		}
	}
	if !slices.Equal(old.HBA, next.HBA) {
		order.HBA = next.HBA
	}
	return order
}
