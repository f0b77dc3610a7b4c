package server

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/policy"
	"github.com/failoverd/failoverd/internal/state"
)

// verify checks the result as a client would meet it: the servers' probes
// reach the new region, and every server that is up gives the new DNS answers.
func (e execution) verify(ctx context.Context) (detail string, err error) {
	err = e.await(ctx, 0, func(run state.Run, view policy.View) error {
		var found []string
		for _, part := range []struct {
			name   string
			health detector.Health
			probed bool
		}{
			{string(run.To.Node), view.Database(run.To.Node), view.Spec.Database != nil},
			{view.Managed.Primary.ID, view.Endpoint(run.To.Region).Health, view.Spec.Managed != nil},
			{"the application in " + string(run.To.Region), view.Application(run.To.Region), view.Application(run.To.Region) != ""},
		} {
			if !part.probed {
				continue
			} else if part.health != detector.Up && part.health != detector.Degraded {
				return fmt.Errorf("the servers' probes find %s %s", part.name, part.health)
			}
			found = append(found, fmt.Sprintf("%s is %s", part.name, part.health))
		}
		answering, err := checkNames(ctx, view, records(view.Cluster, view.Name, run.To))
		if len(answering) > 0 {
			found = append(found, "DNS is right at "+state.List(answering))
		}
		detail = strings.Join(found, "; ")
		return err
	})
	return detail, err
}

func checkNames(ctx context.Context, view policy.View, wanted []dnsctl.Record) (answering []config.MemberName, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	topology := view.Cluster.Topology
	for _, name := range topology.ServerNames() {
		address := dnsAddress(topology.Servers[name])
		if _, up := view.Votes[name]; !up || address == "" || len(wanted) == 0 {
			continue
		}
		for _, record := range wanted {
			targets, err := dnsctl.Lookup(ctx, string(address), record.Name)
			if err != nil {
				return nil, fmt.Errorf("asking %s for %s: %w", name, record.Name, err)
			}
			if !record.Admits(targets) {
				return nil, fmt.Errorf("%s says that %s is %s, not %s", name, record.Name, state.List(targets), state.List(record.Targets))
			}
		}
		answering = append(answering, name)
	}
	return answering, nil
}

// checkResolvers says which of the zones' resolvers does not give the wanted answers, or keeps them for too long.
func checkResolvers(ctx context.Context, topology config.Topology, wanted []dnsctl.Record) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for _, record := range wanted {
		zone, _ := topology.ZoneOf(config.DomainName(record.Name))
		for _, resolver := range topology.Zones[zone].Resolvers {
			switch answer, err := dnsctl.Resolve(ctx, string(resolver), record.Name); {
			case err != nil:
				return err
			case !record.Admits(answer.Targets):
				return fmt.Errorf("the resolver %s says that %s is %s, not %s", resolver, record.Name, state.List(answer.Targets), state.List(record.Targets))
			case answer.TTL > record.TTL:
				return fmt.Errorf("the resolver %s keeps %s for %s, though its TTL is %s", resolver, record.Name, answer.TTL, record.TTL)
			}
		}
	}
	return nil
}
