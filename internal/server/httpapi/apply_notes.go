package httpapi

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/peers"
)

// consequences says what a change of the topology leaves for a person to do.
func (a *API) consequences(ctx context.Context, current *state.State, next model.Topology) (notes []string) {
	for _, name := range current.Topology.ServerNames() {
		if _, kept := next.Servers[name]; !kept {
			notes = append(notes, fmt.Sprintf("stop %s once every service is protected again", name))
		}
	}
	for _, name := range current.Topology.ServiceNames() {
		old, spec := current.Topology.Services[name], next.Services[name]
		for _, node := range old.NodeNames() {
			if _, kept := spec.Nodes()[node]; !kept {
				notes = append(notes, fmt.Sprintf("%s keeps its data in %s and goes on running; stop it yourself",
					node, old.Nodes()[node].DataDir))
			}
		}
		if old.Backup != nil && spec.Backup != nil && spec.Backup.Traits().UsesKey &&
			old.Backup.Verify.Node != spec.Backup.Verify.Node {
			notes = append(notes, fmt.Sprintf("the restore tests of %s move to %s, which needs backup.key; "+
				"run drctl init again, and copy that to its directory", name, spec.Backup.Verify.Node))
		}
		if old.Database == nil || spec.Database == nil || current.Service(name).SystemID == "" {
			continue
		}
		changed := slices.Concat(slices.Collect(maps.Keys(old.Database.Parameters)), slices.Collect(maps.Keys(spec.Database.Parameters)))
		changed = slices.DeleteFunc(changed, func(key string) bool { return old.Database.Parameters[key] == spec.Database.Parameters[key] })
		if len(changed) == 0 {
			continue
		}
		waiting, err := peers.AskAgent[[]string](ctx, a.Peers, current.Service(name).Holder, api.RouteNodeParameters, changed, time.Second)
		if err != nil {
			notes = append(notes, fmt.Sprintf("the primary of %s does not say which parameters need a restart; drctl status will", name))
		} else if len(waiting) > 0 {
			notes = append(notes, fmt.Sprintf("these parameters of %s need a restart: %s; after this, run: drctl restart %[1]s",
				name, state.List(waiting)))
		}
	}
	return notes
}

// durabilityNotes tells of each running database whose commits a topology would make wait, or stop waiting.
func (a *API) durabilityNotes(ctx context.Context, current *state.State, next model.Topology) []string {
	waits := func(spec model.Service) bool { return spec.Durability().Waits() && len(spec.Nodes()) > 1 }
	notes := watch.AtOnce(current.Topology.ServiceNames(), func(_ int, name model.ServiceName) string {
		old, spec, service := current.Topology.Services[name], next.Services[name], current.Service(name)
		switch {
		case service.SystemID == "" || service.Ownership.Released || spec.Database == nil:
		case waits(old) && !spec.Durability().Waits():
			return fmt.Sprintf("the commits of %s will wait for no standby, so a failover can lose up to %s of them",
				name, spec.Objectives.RPO)
		case !waits(old) && waits(spec):
			return a.commitCostNote(ctx, name, spec, service.Holder)
		}
		return ""
	})
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}

// commitCostNote says what it costs a primary to wait for its standby, as measured now. It is empty if commits will not wait.
func (a *API) commitCostNote(ctx context.Context, name model.ServiceName, spec model.Service, primary model.MemberName) string {
	nodes := spec.Nodes()
	standbys := slices.DeleteFunc(spec.NodeNames(), func(node model.MemberName) bool { return node == primary })
	if !spec.Durability().Waits() || len(standbys) == 0 {
		return ""
	}
	// The synchronous standby is the first in another region, if there is one.
	standby := standbys[max(0, slices.IndexFunc(standbys, func(node model.MemberName) bool {
		return nodes[node].Region != nodes[primary].Region
	}))]
	order := api.CommitCostOrder{Node: standby, Address: nodes[standby].Address}
	cost, err := peers.AskAgent[api.CommitCost](ctx, a.Peers, primary, api.RouteNodeCommitCost, order, api.CommitCostWait)
	var price string
	switch {
	case err != nil:
		price = fmt.Sprintf("that adds a round trip and a disk flush to each, which could not be measured now (%v)", err)
	case cost.Flush == 0:
		price = fmt.Sprintf("measured now, that adds a round trip of %s to each, and a disk flush", milliseconds(cost.RoundTrip))
	default:
		price = fmt.Sprintf("measured now, that adds %s to each (round trip %s, disk flush %s)",
			milliseconds(cost.RoundTrip+cost.Flush), milliseconds(cost.RoundTrip), milliseconds(cost.Flush))
	}
	return fmt.Sprintf("with durability %s the commits of %s will wait for %s in %s, so that a failover loses none; %s; "+
		"to have them not wait, set durability: async", spec.Durability(), name, standby, nodes[standby].Region, price)
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }
