package routing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/store"
)

// Publisher takes the records to the zones that other providers host.
type Publisher struct {
	Dir          nodedir.Dir
	Store        *store.Store
	Observations *observe.Observations

	mu sync.Mutex
	// remotes holds one provider for each remote zone, so that its services' writes take turns.
	remotes map[model.DomainName]remote
}

// Run is the leader's work on the remote zones.
func (p *Publisher) Run(ctx context.Context) {
	watch.Each(ctx, &p.Store.Paced, remoteParts, p.reconcile)
}

const (
	// passTimeout bounds all the calls of one look at a provider.
	passTimeout = 2 * time.Minute
	// The waits between looks that leave something to do. These are the only retries of a provider's calls.
	leastPause, mostPause = 200 * time.Millisecond, 5 * time.Second
	// troubleAfter failures in a row are reported. Fewer are throttling, or a race with another write.
	troubleAfter = 3
	// rewordAfter keeps a failure whose words vary from filling the log.
	rewordAfter = 15 * time.Second
)

// remotePart is one service's records in one remote zone. Each has a loop, so that none waits for another's provider.
type remotePart struct {
	service model.ServiceName
	zone    model.DomainName
}

func remoteParts(current *state.State) (parts []remotePart) {
	for name := range current.Topology.Services {
		for _, zone := range current.RemoteZones(name) {
			parts = append(parts, remotePart{name, zone})
		}
	}
	return parts
}

// goal is all that calls for a write as soon as it changes.
type goal struct {
	aim     state.DNSTarget
	spec    model.Zone
	records []dnsctl.Record
}

// zoneSync is the leader's loop that keeps a remote part matching the state.
type zoneSync struct {
	*Publisher
	remotePart
	goal goal
	// ticket is that of a write that is not yet in sync. While written is set, that write has the goal.
	ticket  string
	written bool
	// named is set once the provider has named its servers.
	named bool
	// repaired has what is not yet reported.
	repaired []string
	// ceilings grow with each look in a row that has left something to do, and failures counts those that have failed.
	ceilings backoff.ExponentialBackOff
	failures int
	reworded time.Time
}

func (p *Publisher) reconcile(ctx context.Context, part remotePart) {
	r := zoneSync{Publisher: p, remotePart: part}
	r.ceilings = backoff.ExponentialBackOff{InitialInterval: 2 * leastPause, Multiplier: 2, MaxInterval: mostPause}
	for due := time.Now(); ; {
		current, changed := p.Store.WatchService(part.service)
		if _, kept := current.Topology.Services[part.service]; kept && current.Topology.Zones[part.zone].Remote() {
			if next := r.goalIn(current); !reflect.DeepEqual(next, r.goal) {
				if !reflect.DeepEqual(next.spec, r.goal.spec) {
					r.ticket, r.named = "", false
				}
				r.goal, r.written, due = next, false, time.Now()
				r.ceilings.Reset()
			}
			if !time.Now().Before(due) {
				pause := r.look(ctx, current)
				due = time.Now().Add(pause)
			}
		}
		if !watch.Sleep(ctx, max(time.Until(due), store.Tick), changed) {
			return
		}
	}
}

func (r *zoneSync) goalIn(current *state.State) goal {
	service := current.Service(r.service)
	all := Records(current, r.service, model.Placement{Node: service.Named, Region: service.ActiveRegion})
	return goal{
		service.DNSTarget(), current.Topology.Zones[r.zone],
		slices.DeleteFunc(all, func(record dnsctl.Record) bool { return zoneOf(current.Topology, record) != r.zone }),
	}
}

// look brings the provider nearer to the goal, records what came of that, and returns how long to wait.
func (r *zoneSync) look(ctx context.Context, current *state.State) time.Duration {
	before := current.Service(r.service).Published[r.zone]
	now := before
	inSync, err := r.push(ctx, current, &now)
	checked := slices.ContainsFunc(r.goal.records, func(record dnsctl.Record) bool { return record.Fallback != nil })
	switch {
	case inSync && (!checked || len(current.NameServers(r.service, r.zone))+len(r.goal.spec.Resolvers) == 0):
		now.Reached = r.goal.aim
	case now.Reached != r.goal.aim && (checked || err != nil):
		// Health checks move a name in their own time, and need no API for it. So may a person.
		if now.Reached = r.observe(ctx, current, now.Reached); inSync {
			now.Reached.Canary = r.goal.aim.Canary
		}
	}
	r.noteTrouble(&now, err)
	if len(r.repaired) > 0 || !reflect.DeepEqual(now, before) {
		_, err = r.Store.Propose(ctx, "", commands.Publish{Service: r.service, Zone: r.zone, Publication: now, Repaired: r.repaired})
		if err != nil {
			return leastPause
		}
		r.repaired = nil
	}
	if every := r.goal.spec.CheckEvery.Std(); inSync && r.failures == 0 && now.Reached == r.goal.aim {
		r.ceilings.Reset()
		return every - rand.N(every/10)
	}
	ceiling := r.ceilings.NextBackOff()
	if r.failures == 0 {
		// This is a wait for the provider, and counts towards the RTO.
		ceiling = min(ceiling, time.Second)
	}
	return leastPause + rand.N(ceiling)
}

// push makes the provider's calls, and reports whether all the zone's servers have the goal.
func (r *zoneSync) push(ctx context.Context, current *state.State, now *state.Publication) (inSync bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	provider, err := r.remote(r.zone, r.goal.spec)
	if err != nil {
		return false, err
	}
	if !r.written || r.ticket == "" {
		var outcome dnsctl.Outcome
		if outcome, err = provider.Publish(ctx, r.change(current)); err != nil && !errors.Is(err, dnsctl.ErrNotOwned) {
			return false, err
		}
		if outcome.Fresh && len(now.Names) > 0 {
			r.repaired = append(r.repaired, fmt.Sprintf("the TXT record of its names in %s was missing", r.zone))
		}
		now.Names, r.repaired, r.written = convert[model.DomainName](outcome.Owned), append(r.repaired, outcome.Repaired...), err == nil
		r.ticket = cmp.Or(outcome.Ticket, r.ticket)
		if err != nil {
			err = fmt.Errorf("%w; to hand a name over, give its record take_over: true", err)
		}
	}
	if !r.named && len(r.goal.spec.NameServers) == 0 {
		servers, unnamed := provider.NameServers(ctx)
		if r.named = unnamed == nil; r.named {
			now.NameServers = convert[model.Address](servers)
		} else if err == nil {
			err = fmt.Errorf("find the zone's name servers: %w", unnamed)
		}
	}
	if r.ticket != "" {
		settled, failure := provider.Settled(ctx, r.ticket)
		if !settled {
			return false, errors.Join(err, failure)
		}
		r.ticket = ""
	}
	return r.written, err
}

func (r *zoneSync) change(current *state.State) dnsctl.Change {
	service := current.Service(r.service)
	change := dnsctl.Change{Service: string(r.service), Epoch: service.Epoch, Version: service.Version}
	for _, record := range r.goal.records {
		record.TakeOver = record.TakeOver || current.HasPublished(r.zone, model.DomainName(record.Name))
		change.Records = append(change.Records, record)
	}
	for other := range current.Topology.Services {
		for _, record := range current.Topology.RecordsIn(r.zone, other) {
			change.Spared = append(change.Spared, string(record.Name))
		}
	}
	return change
}

// observe returns the aim with each kind of record moved on that is answered as it should be.
func (r *zoneSync) observe(ctx context.Context, current *state.State, reached state.DNSTarget) state.DNSTarget {
	answered := func(primary bool) bool {
		var wanted []dnsctl.Record
		for i, record := range current.Topology.RecordsIn(r.zone, r.service) {
			if record.Primary == primary {
				wanted = append(wanted, r.goal.records[i])
			}
		}
		replies := survey(ctx, r.Observations.View(current, r.service), wanted, len(current.NameServers(r.service, r.zone)) == 0)
		replies = slices.DeleteFunc(replies, reply.silent)
		return len(replies) >= len(wanted) && !slices.ContainsFunc(replies, func(r reply) bool { return r.problem() != nil })
	}
	if reached.Primary != r.goal.aim.Primary && answered(true) {
		reached.Primary = r.goal.aim.Primary
	}
	if reached.Region != r.goal.aim.Region && answered(false) {
		reached.Region = r.goal.aim.Region
	}
	return reached
}

func (r *zoneSync) noteTrouble(now *state.Publication, err error) {
	if err == nil {
		r.failures, now.Trouble = 0, ""
		return
	}
	if r.failures++; r.failures >= troubleAfter && (now.Trouble == "" || time.Since(r.reworded) > rewordAfter) {
		now.Trouble, r.reworded = fmt.Sprintf("%.1000v", err), time.Now()
	}
}

func convert[T ~string](texts []string) (values []T) {
	for _, text := range texts {
		values = append(values, T(text))
	}
	return values
}
