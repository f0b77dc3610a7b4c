package monitor

import (
	"fmt"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// engine says how the database of a service is doing, in the terms of whatever runs it.
type engine interface {
	// serves reports whether the primary is known to be there.
	serves(v policy.View) bool
	// outage says since when the database is known not to serve, and why.
	outage(v policy.View) (since time.Time, why string)
	// problem says what is wrong with the database where it is, or nothing.
	problem(v policy.View) string
	// weakness says what about the database would hinder a failover to a target, or nothing.
	weakness(v policy.View, target policy.Target) string
	// protection says in words how a target protects the service.
	protection(v policy.View, target policy.Target) string
	// healthIn is the verdict on the database in a region, or empty if it has no part there.
	healthIn(v policy.View, region model.RegionName) detector.Health
	// describe adds the primary and a row for each member to a status.
	describe(v policy.View, status *summary.ServiceStatus)
	// probes says what each server sees of each member.
	probes(v policy.View) []summary.ProbeStatus
	// alerts lists what is wrong, does not change the state, and has no event of its own.
	// The list is complete unless whoever would know is silent.
	alerts(v policy.View) (alerts []state.Alert, complete bool)
	// backups sums up the backups, if there are any.
	backups(v policy.View) (status *summary.BackupStatus, warnings []string)
	// whenToUnfence says when the fence of a region may be undone.
	whenToUnfence(v policy.View, region model.RegionName) string
}

var engines = map[model.DatabaseEngine]engine{
	model.NoEngine:       noDatabase{},
	model.PostgresEngine: postgres{},
	model.ManagedEngine:  managed{},
}

func engineOf(v policy.View) engine { return engines[v.Spec.Engine()] }

// unfenceAnyTime is for an old primary that cannot write again by itself.
const unfenceAnyTime = "to bring it back"

// noDatabase is the engine of a service that is only DNS and capacity.
type noDatabase struct{}

func (noDatabase) protection(_ policy.View, target policy.Target) string {
	return fmt.Sprintf("%s is ready to take over", target.Region)
}

func (noDatabase) serves(policy.View) bool                                { return true }
func (noDatabase) outage(policy.View) (time.Time, string)                 { return time.Time{}, "" }
func (noDatabase) problem(policy.View) string                             { return "" }
func (noDatabase) weakness(policy.View, policy.Target) string             { return "" }
func (noDatabase) healthIn(policy.View, model.RegionName) detector.Health { return "" }
func (noDatabase) describe(policy.View, *summary.ServiceStatus)           {}
func (noDatabase) probes(policy.View) []summary.ProbeStatus               { return nil }
func (noDatabase) alerts(policy.View) ([]state.Alert, bool)               { return nil, false }
func (noDatabase) backups(policy.View) (*summary.BackupStatus, []string)  { return nil, nil }
func (noDatabase) whenToUnfence(policy.View, model.RegionName) string     { return unfenceAnyTime }
