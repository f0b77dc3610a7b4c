package server

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// durabilityNotes tells of each running database whose commits a topology would make wait, or stop waiting.
func (s *server) durabilityNotes(ctx context.Context, current *state.State, next model.Topology) []string {
	waits := func(spec model.Service) bool { return spec.Durability().Waits() && len(spec.Nodes()) > 1 }
	names := current.Topology.ServiceNames()
	notes := make([]string, len(names))
	var calls sync.WaitGroup
	for i, name := range names {
		old, spec, service := current.Topology.Services[name], next.Services[name], current.Service(name)
		switch {
		case service.SystemID == "" || service.Ownership.Released || spec.Database == nil:
		case waits(old) && !spec.Durability().Waits():
			notes[i] = fmt.Sprintf("the commits of %s will wait for no standby, so a failover can lose up to %s of them", name, spec.Objectives.RPO)
		case !waits(old) && waits(spec):
			calls.Go(func() { notes[i] = s.commitCostNote(ctx, name, spec, service.Holder) })
		}
	}
	calls.Wait()
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}

// commitCostNote says what it costs a primary to wait for its standby, as measured now. It is empty if commits will not wait.
func (s *server) commitCostNote(ctx context.Context, name model.ServiceName, spec model.Service, primary model.MemberName) string {
	nodes := spec.Nodes()
	standbys := slices.DeleteFunc(spec.NodeNames(), func(node model.MemberName) bool { return node == primary })
	if !spec.Durability().Waits() || len(standbys) == 0 {
		return ""
	}
	// The synchronous standby is the first in another region, if there is one.
	standby := standbys[max(0, slices.IndexFunc(standbys, func(node model.MemberName) bool { return nodes[node].Region != nodes[primary].Region }))]
	order := api.CommitCostOrder{Node: standby, Address: nodes[standby].Address}
	cost, err := askAgent[api.CommitCost](ctx, s, primary, api.RouteNodeCommitCost, order, api.CommitCostWait)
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
