package model

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/runbooks"
)

// These defaults also hold for a stored topology that lacks the key. The availability is in percent.
const DefaultAvailability, DefaultReadinessEvery = 99.9, 10 * time.Minute

// Service is the unit that fails over.
type Service struct {
	Home       RegionName     `json:"home"`
	Strategy   Strategy       `json:"strategy"`
	Objectives Objectives     `json:"objectives"`
	Residency  []Jurisdiction `json:"residency,omitempty"`
	Failover   Failover       `json:"failover"`
	// Database is nil for a service that is only DNS and capacity.
	Database *Database   `json:"database,omitempty"`
	Probes   []Probe     `json:"probes,omitempty"`
	Records  []DNSRecord `json:"records,omitempty"`
	Capacity []Capacity  `json:"capacity,omitempty"`
	// Backup is nil for a service that is not backed up.
	Backup *Backup `json:"backup,omitempty"`

	// Managed takes the place of Database and Backup for a database that AWS runs.
	Managed *Managed `json:"managed,omitempty"`
	Fencers []Fencer `json:"fencers,omitempty"`

	// Class only names where the defaults came from.
	Class string `json:"class,omitempty"`
	// Availability is the percentage of time for which the service should be up.
	Availability float64           `json:"availability_percent,omitempty"`
	DependsOn    []ServiceName     `json:"depends_on,omitempty"`
	Runbooks     Runbooks          `json:"runbooks,omitzero"`
	AllowFaults  []FaultKind       `json:"allow_faults,omitempty"`
	Readiness    ReadinessSettings `json:"readiness,omitzero"`
}

// ErrorBudget is the share of time for which the service may be down.
func (s Service) ErrorBudget() float64 { return 1 - cmp.Or(s.Availability, DefaultAvailability)/100 }

// ReadinessSettings says how a service's readiness is judged.
type ReadinessSettings struct {
	// Every is how often the leader looks.
	Every Duration `json:"every_seconds"`
	// DrillWithin and TestWithin are how old the last drill and restore test may be.
	DrillWithin Duration `json:"drill_within_seconds"`
	TestWithin  Duration `json:"restore_test_within_seconds"`
	// Checks are steps that change nothing, and must succeed.
	Checks []runbooks.Step `json:"checks,omitempty"`
}

// Strategy says how much of a service runs in the regions that wait.
type Strategy string

// The strategies.
const (
	WarmStandby   Strategy = "warm-standby"
	PilotLight    Strategy = "pilot-light"
	BackupRestore Strategy = "backup-restore"
	ActiveActive  Strategy = "active-active"
)

// ScalesFromZero reports whether the application in a region that waits is off until it is scaled.
func (s Strategy) ScalesFromZero() bool { return s == PilotLight || s == BackupRestore }

// Objectives are the longest outage and the greatest loss that a service accepts.
type Objectives struct {
	RTO Duration `json:"rto_seconds"`
	RPO Duration `json:"rpo_seconds"`
}

// FailoverMode says who starts a failover.
type FailoverMode string

// The modes.
const (
	Automatic FailoverMode = "automatic"
	Approval  FailoverMode = "approval"
	Manual    FailoverMode = "manual"
)

// Failover holds the settings of the decision to leave a region.
type Failover struct {
	Mode     FailoverMode `json:"mode"`
	Lease    Duration     `json:"lease_seconds"`
	Cooldown Duration     `json:"cooldown_seconds"`
	// RestartBudget is how long a primary on a healthy host may keep failing
	// before the service leaves it.
	RestartBudget Duration `json:"restart_budget_seconds"`
	// SlowAfter is how long a probe may take before it counts as slow.
	SlowAfter Duration `json:"slow_after_seconds"`
	// LeaveAfter is how long a region whose database lives may be slow or without
	// its application before the service switches over. Zero is for ever.
	LeaveAfter Duration `json:"leave_after_seconds,omitempty"`
	// Drain is zero for the default. See [Failover.DrainTime].
	Drain Duration `json:"drain_seconds,omitempty"`
	// AcceptUnloggedLoss consents to every planned move emptying the unlogged tables.
	AcceptUnloggedLoss bool `json:"accept_unlogged_loss,omitempty"`
	// ApprovalTimeout, if set, is how long an approval is waited for. Then the run
	// goes ahead if TimeoutApproves, and is given up otherwise.
	ApprovalTimeout Duration `json:"approval_timeout_seconds,omitempty"`
	TimeoutApproves bool     `json:"timeout_approves,omitempty"`
}

// Nodes returns the service's database nodes, none if it has no database.
func (s Service) Nodes() map[MemberName]Node {
	if s.Database == nil {
		return nil
	}
	return s.Database.Nodes
}

// Durability is empty for a service with no database.
func (s Service) Durability() Durability {
	if s.Database == nil {
		return ""
	}
	return s.Database.Durability
}

// NodeNames lists the database nodes in order of name.
func (s Service) NodeNames() []MemberName { return slices.Sorted(maps.Keys(s.Nodes())) }

// Regions lists, in order of name, the regions in which the service can be
// active: those of its database or, with none, those that its records and
// probes name.
func (s Service) Regions() []RegionName {
	if s.Managed != nil {
		return s.Managed.Regions()
	}
	regions := []RegionName{s.Home}
	for _, node := range s.Nodes() {
		regions = append(regions, node.Region)
	}
	if s.Database == nil {
		for _, record := range s.Records {
			regions = slices.AppendSeq(regions, maps.Keys(record.Targets))
		}
		for _, probe := range s.Probes {
			regions = append(regions, probe.Regions()...)
		}
	}
	slices.Sort(regions)
	return slices.Compact(regions)
}

// Allows reports whether the service's residency admits a region.
func (s Service) Allows(region Region) bool {
	return len(s.Residency) == 0 || slices.Contains(s.Residency, region.Jurisdiction)
}

// HasWeightedRecords reports whether a record sends clients to several regions at once.
func (s Service) HasWeightedRecords() bool {
	return slices.ContainsFunc(s.Records, func(r DNSRecord) bool { return len(r.Weights) > 0 })
}

// TTL is the longest that a client may go on using an old answer.
func (s Service) TTL() (longest Duration) {
	for _, record := range s.Records {
		longest = max(longest, record.TTL)
	}
	return longest
}
