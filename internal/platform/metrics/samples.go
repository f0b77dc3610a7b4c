package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/version"
)

const namespace = "failoverd_"

// family is a gauge. It is plain data, so that a guard pays nothing for it at its start.
type family struct {
	name, help string
	labels     []string
}

// samples takes the samples of one scrape.
type samples struct {
	cluster string
	out     chan<- prometheus.Metric
	descs   map[*family]*prometheus.Desc
}

func (s *samples) describe(f *family) *prometheus.Desc {
	if s.descs[f] == nil {
		s.descs[f] = prometheus.NewDesc(namespace+f.name, f.help, f.labels, prometheus.Labels{"cluster": s.cluster})
	}
	return s.descs[f]
}

func (s *samples) set(f *family, value float64, labels ...string) {
	// A label may be another member's word, and one that is not UTF-8 must not end this process.
	if metric, err := prometheus.NewConstMetric(s.describe(f), prometheus.GaugeValue, value, labels...); err == nil {
		s.out <- metric
	}
}

func (s *samples) flag(f *family, is bool, labels ...string) {
	value := 0.0
	if is {
		value = 1
	}
	s.set(f, value, labels...)
}

func (s *samples) duration(f *family, d time.Duration, labels ...string) {
	s.set(f, d.Seconds(), labels...)
}

// timestamp leaves out what has never happened, so that no age is counted from 1970.
func (s *samples) timestamp(f *family, t time.Time, labels ...string) {
	if !t.IsZero() {
		s.set(f, float64(t.UnixMilli())/1000, labels...)
	}
}

var (
	buildInfo = family{"build_info", "Always 1. The labels say which build a member runs.",
		[]string{"member", "role", "version", "revision", "goversion"}}
	ready = family{"ready", "1 if the member passes its readiness check.", []string{"member"}}

	certificateExpiry = family{"certificate_expiry_timestamp_seconds", "When the member's certificate expires.", []string{"member"}}
	certificateLife   = family{"certificate_lifetime_seconds", "How long the member's certificate is valid for in all.", []string{"member"}}
	authorityExpiry   = family{"authority_expiry_timestamp_seconds",
		"When the member's copy of the cluster's authority expires.", []string{"member"}}
)

// Member is what servers and agents both tell of themselves.
type Member struct {
	Credentials Credentials
	Ready       bool
}

// Credentials are those of a member, as they are now.
type Credentials interface {
	Identity() model.Identity
	Validity() (expires time.Time, lifetime time.Duration)
	AuthorityExpires() time.Time
}

func (m Member) name() string { return string(m.Credentials.Identity().Name) }

func (m Member) write(s *samples) {
	build := version.Get()
	expires, lifetime := m.Credentials.Validity()
	s.set(&buildInfo, 1, m.name(), string(m.Credentials.Identity().Role), build.Version, build.Commit, build.Go)
	s.flag(&ready, m.Ready, m.name())
	s.timestamp(&certificateExpiry, expires, m.name())
	s.duration(&certificateLife, lifetime, m.name())
	s.timestamp(&authorityExpiry, m.Credentials.AuthorityExpires(), m.name())
}

var (
	agentInfo = family{"agent_info", "Always 1. The phase is what the agent says that its node is doing.",
		[]string{"member", "service", "phase"}}
	agentEpoch = family{"agent_epoch", "The epoch that the agent has acted on.", []string{"member", "service"}}
	agentLease = family{"agent_lease_remaining_seconds", "How long the primary may go on writing with no further renewal.",
		[]string{"member", "service"}}
)

// Agent is what an agent knows at one moment.
type Agent struct {
	Member
	// Phase is empty for an agent with no database, or one that has not looked at it yet.
	Phase   model.Phase
	Service model.ServiceName
	Epoch   fencing.Epoch
	// Lease is nil unless the node holds an epoch that needs one.
	Lease *time.Duration
}

func (a Agent) write(s *samples) {
	if a.Member.write(s); a.Phase == "" {
		return
	}
	s.set(&agentInfo, 1, a.name(), string(a.Service), string(a.Phase))
	s.set(&agentEpoch, float64(a.Epoch), a.name(), string(a.Service))
	if a.Lease != nil {
		s.duration(&agentLease, max(0, *a.Lease), a.name(), string(a.Service))
	}
}
