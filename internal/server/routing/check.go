package routing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

// CheckAnswers says where the records are right, or why they are not yet. Unless it is strict it does
// without a source that is silent, which may have been lost with the region, and without a cache that outlasts ctx.
func CheckAnswers(ctx context.Context, view policy.View, wanted []dnsctl.Record, strict bool) (string, error) {
	var right, notes []string
	heard := map[string]bool{}
	var silent []reply
	// A resolver that was asked too soon would keep the old answer for another TTL.
	for _, recursive := range []bool{false, true} {
		for _, r := range survey(ctx, view, wanted, recursive) {
			deadline, bounded := ctx.Deadline()
			switch problem := r.problem(); {
			case strict && problem == nil && r.stretched() != nil:
				return "", r.stretched()
			case problem == nil:
				right, heard[r.wanted.Name] = append(right, r.label), true
			case strict:
				return "", problem
			case r.silent() && r.member == "":
				silent, notes = append(silent, r), append(notes, r.label+" does not answer")
			case r.err == nil && recursive && bounded && r.answer.TTL > time.Until(deadline):
				notes = append(notes, fmt.Sprintf("%s keeps the old %s for another %s", r.label, r.wanted.Name, r.answer.TTL))
				heard[r.wanted.Name] = true
			default:
				return "", problem
			}
		}
	}
	for _, r := range silent {
		if !heard[r.wanted.Name] {
			return "", r.problem()
		}
	}
	if slices.Sort(notes); len(right) > 0 {
		notes = slices.Insert(notes, 0, "DNS is right at "+state.List(slices.Compact(slices.Sorted(slices.Values(right)))))
	}
	return strings.Join(slices.Compact(notes), "; "), nil
}

// AuditAnswers says what is wrong with the name servers' answers, or else with the resolvers'.
func AuditAnswers(ctx context.Context, view policy.View, wanted []dnsctl.Record) (nameServers, resolvers error) {
	for _, r := range survey(ctx, view, wanted, false) {
		if err := r.problem(); err != nil {
			return err, nil
		}
	}
	for _, r := range survey(ctx, view, wanted, true) {
		if err := cmp.Or(r.problem(), r.stretched()); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// Unpublished names the first of a service's remote zones whose records have not come far enough.
func Unpublished(view policy.View, enough func(at state.DNSTarget, zone model.DomainName) bool) error {
	for _, zone := range view.Cluster.RemoteZones(view.Name) {
		if published := view.Published[zone]; !enough(published.Reached, zone) {
			return fmt.Errorf("the records in %s have not changed yet: %s", zone, cmp.Or(published.Trouble, "the change is on its way"))
		}
	}
	return nil
}

// LookUp asks all of a name's servers at once, as a resolver with no patience would.
// The client has a cache of its own, so it asks resolvers only where no server is known.
func LookUp(ctx context.Context, current *state.State, service model.ServiceName, name model.DomainName) (model.Host, error) {
	type answer struct {
		record dnsctl.Record
		err    error
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	zone, _ := current.Topology.ZoneOf(name)
	sources := authorities(current, service, zone)
	if len(sources) == 0 {
		sources = resolvers(current.Topology.Zones[zone])
	}
	asked := dnsctl.Record{Name: string(name)}
	for _, record := range current.Topology.Services[service].Records {
		if record.Name == name {
			asked.Aliases = aliases(record)
		}
	}
	answers := make(chan answer, len(sources))
	for _, source := range sources {
		asking.Go(func() {
			record, err := source.ask(ctx, current.Topology.Zones[zone], asked)
			answers <- answer{record, err}
		})
	}
	err := fmt.Errorf("no server is known to answer for %s; set zones.%s.resolvers", name, zone)
	for range sources {
		a := <-answers
		if err = a.err; err == nil {
			return model.Host(a.record.Targets[0]), nil
		}
	}
	return "", err
}
