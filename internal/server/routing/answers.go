package routing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const answerTimeout = 2 * time.Second

// source is a name server or a resolver.
type source struct {
	label     string
	address   model.Address
	recursive bool
	// member is set for one of the cluster's own servers.
	member model.MemberName
}

// authorities are the name servers of one of a service's zones.
func authorities(current *state.State, service model.ServiceName, zone model.DomainName) (sources []source) {
	topology := current.Topology
	if topology.Zones[zone].Remote() {
		for _, address := range current.NameServers(service, zone) {
			sources = append(sources, source{label: string(address), address: address})
		}
		return sources
	}
	for _, name := range topology.ServerNames() {
		if address := dnsAddress(topology.Servers[name]); address != "" {
			sources = append(sources, source{label: string(name), address: address, member: name})
		}
	}
	return sources
}

func resolvers(zone model.Zone) (sources []source) {
	for _, address := range zone.Resolvers {
		sources = append(sources, source{label: "the resolver " + string(address), address: address, recursive: true})
	}
	return sources
}

// ask returns where a record's name points. The addresses of an alias come back as the host whose they are.
func (s source) ask(ctx context.Context, zone model.Zone, record dnsctl.Record) (answer dnsctl.Record, err error) {
	if s.recursive {
		answer, err = dnsctl.Resolve(ctx, string(s.address), record.Name)
	} else {
		answer.Targets, err = dnsctl.Lookup(ctx, string(s.address), record.Name)
	}
	if err != nil {
		return answer, err
	}
	var unresolved error
	for _, host := range slices.Sorted(maps.Keys(record.Aliases)) {
		addresses, err := addressesOf(ctx, zone, host)
		if slices.ContainsFunc(addresses, func(address string) bool { return slices.Contains(answer.Targets, address) }) {
			answer.Targets = []string{host}
			return answer, nil
		} else if err != nil {
			// Not wrapped, since it is not this source that is silent.
			unresolved = errors.New("cannot tell which alias that is: " + err.Error())
		}
	}
	return answer, unresolved
}

// addressesOf asks the zone's resolvers all at once, or with none the host's own.
func addressesOf(ctx context.Context, zone model.Zone, host string) (addresses []string, err error) {
	if len(zone.Resolvers) == 0 {
		return net.DefaultResolver.LookupHost(ctx, host+".")
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout/3)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, address := range zone.Resolvers {
		resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, string(address))
		}}
		asking.Go(func() {
			found, failure := resolver.LookupHost(ctx, host+".")
			mu.Lock()
			defer mu.Unlock()
			addresses, err = append(addresses, found...), failure
		})
	}
	if asking.Wait(); len(addresses) > 0 {
		return addresses, nil
	}
	return nil, err
}

// reply is what one source says of one record.
type reply struct {
	source
	wanted, answer dnsctl.Record
	err            error
}

// survey asks all the records' name servers at once, or all their resolvers. It leaves out members that are down.
func survey(ctx context.Context, view policy.View, wanted []dnsctl.Record, recursive bool) (replies []reply) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	topology := view.Cluster.Topology
	for _, record := range wanted {
		zone := zoneOf(topology, record)
		sources := authorities(view.Cluster, view.Name, zone)
		if recursive {
			sources = resolvers(topology.Zones[zone])
		}
		for _, source := range sources {
			if _, up := view.Votes[source.member]; up || source.member == "" {
				replies = append(replies, reply{source: source, wanted: record})
			}
		}
	}
	return watch.AtOnce(replies, func(_ int, r reply) reply {
		r.answer, r.err = r.ask(ctx, topology.Zones[zoneOf(topology, r.wanted)], r.wanted)
		return r
	})
}

// silent reports whether no answer came, not even a refusal.
func (r reply) silent() bool {
	_, unreached := errors.AsType[net.Error](r.err)
	return unreached
}

func (r reply) problem() error {
	if r.err != nil {
		return fmt.Errorf("asking %s for %s: %w", r.label, r.wanted.Name, r.err)
	} else if !r.wanted.Admits(r.answer.Targets) {
		return fmt.Errorf("%s says that %s is %s, not %s",
			r.label, r.wanted.Name, state.List(r.answer.Targets), state.List(r.wanted.Targets))
	}
	return nil
}

// stretched tells of a resolver that keeps an answer for longer than its TTL.
func (r reply) stretched() error {
	if r.answer.TTL > r.wanted.TTL {
		return fmt.Errorf("%s keeps %s for %s, though its TTL is %s", r.label, r.wanted.Name, r.answer.TTL, r.wanted.TTL)
	}
	return nil
}
