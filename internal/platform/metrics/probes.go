package metrics

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/failoverd/failoverd/internal/core/model"
)

var (
	probeSuccess = family{"probe_success", "1 if the server's last call to a target succeeded.",
		[]string{"member", "service", "kind", "region", "node"}}
	probeLast = family{"probe_last_duration_seconds", "How long the server's last call to a target took.",
		[]string{"member", "service", "kind", "region", "node"}}
	// probeDuration is a histogram. It leaves out the service, or it would be most of a large cluster's series.
	probeDuration = family{"probe_duration_seconds", "How long the server's successful probes of a region took.",
		[]string{"member", "kind", "region"}}

	probeBuckets = [...]float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}
)

// ProbeKind says how a target is called.
type ProbeKind string

// The kinds of probe.
const (
	ProbePostgres   ProbeKind = "postgres"
	ProbeManaged    ProbeKind = "managed"
	ProbeHTTP       ProbeKind = "http"
	ProbeTCP        ProbeKind = "tcp"
	ProbePrometheus ProbeKind = "prometheus"
)

// Target is what a probe calls. Node is set only for a database that has an agent.
type Target struct {
	Service model.ServiceName
	Kind    ProbeKind
	Region  model.RegionName
	Node    model.MemberName
}

// Probes collects the results of a server's probes. The zero value is ready.
type Probes struct {
	mu        sync.Mutex
	last      map[*Target]result
	durations map[class]distribution
}

type result struct {
	began  time.Time
	took   time.Duration
	failed bool
}

type class struct {
	kind   ProbeKind
	region model.RegionName
}

type distribution struct {
	count  uint64
	sum    float64
	atMost [len(probeBuckets)]uint64
}

// Track returns the function that takes each call of one probe as it ends, and
// the one that ends the probe's series after the last.
func (p *Probes) Track(target Target) (record func(began time.Time, err error), end func()) {
	return func(began time.Time, err error) { p.record(&target, result{began, time.Since(began), err != nil}) },
		func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.last, &target)
		}
}

func (p *Probes) record(target *Target, r result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.last == nil {
		p.last, p.durations = map[*Target]result{}, map[class]distribution{}
	}
	// Calls overlap, and one that timed out may end after a later one has succeeded.
	if !r.began.Before(p.last[target].began) {
		p.last[target] = r
	}
	if r.failed {
		return
	}
	of := class{target.Kind, target.Region}
	d := p.durations[of]
	d.count, d.sum = d.count+1, d.sum+r.took.Seconds()
	for i, _ := slices.BinarySearch(probeBuckets[:], r.took.Seconds()); i < len(d.atMost); i++ {
		d.atMost[i]++
	}
	p.durations[of] = d
}

func (p *Probes) write(s *samples, member string, topology model.Topology) {
	p.mu.Lock()
	last, durations := maps.Clone(p.last), maps.Clone(p.durations)
	p.mu.Unlock()
	// Several probes of one kind in a region are as bad as the worst.
	worst := map[Target]result{}
	for target, r := range last {
		other := worst[*target]
		worst[*target] = result{took: max(r.took, other.took), failed: r.failed || other.failed}
	}
	for t, r := range worst {
		labels := []string{member, string(t.Service), string(t.Kind), string(t.Region), string(t.Node)}
		s.flag(&probeSuccess, !r.failed, labels...)
		s.duration(&probeLast, r.took, labels...)
	}
	for of, d := range durations {
		if _, kept := topology.Regions[of.region]; !kept {
			continue
		}
		buckets := map[float64]uint64{}
		for i, bound := range probeBuckets {
			buckets[bound] = d.atMost[i]
		}
		s.out <- prometheus.MustNewConstHistogram(s.describe(&probeDuration), d.count, d.sum, buckets,
			member, string(of.kind), string(of.region))
	}
}
