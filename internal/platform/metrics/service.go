package metrics

import (
	"math"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
)

var (
	serviceInfo = family{"service_info", "Always 1. The labels say where a service is and how it is protected.",
		[]string{"service", "region", "primary", "mode", "strategy", "durability"}}
	serviceState    = family{"service_state", "1 for the state of a service, and 0 for the others.", []string{"service", "state"}}
	serviceEpoch    = family{"service_epoch", "The epoch of a service, which grows with each new right to write.", []string{"service"}}
	serviceWarnings = family{"service_warnings", "The warnings that drctl status shows for a service.", []string{"service"}}
	serviceLease    = family{"service_lease_seconds", "The length of a service's lease.", []string{"service"}}
	leaseSuspended  = family{"service_lease_suspended",
		"1 while the primary may run with no lease, so that a failover needs its agent or a person.", []string{"service"}}

	rtoObjective = family{"service_rto_objective_seconds",
		"The longest outage that a service's objectives allow.", []string{"service"}}
	rpoObjective = family{"service_rpo_objective_seconds",
		"The most writing time that a service's objectives allow to be lost.", []string{"service"}}
	availabilityObjective = family{"service_availability_objective_ratio",
		"The share of the time in which a service should serve.", []string{"service"}}

	serviceUnprotected = family{"service_unprotected",
		"How many unlogged tables with data, asynchronous writers and unsafe settings a service has.", []string{"service", "kind"}}

	readinessFailing = family{"readiness_failing_checks", "The readiness checks that failed when they were last run.", []string{"service"}}

	nodeInfo = family{"node_info", "Always 1. The role is what the cluster wants of a node, and the phase is what it is doing.",
		[]string{"service", "node", "region", "role", "phase"}}
	nodeUp   = family{"node_up", "1 if a node's agent is heard from.", []string{"service", "node", "region"}}
	keptDirs = family{"kept_directories", "The data directories that a node has set aside.", []string{"service", "node", "region"}}
	keptSize = family{"kept_bytes", "The room that a node's kept data directories take.", []string{"service", "node", "region"}}
	nodeLag  = family{"replication_lag_seconds", "How far a standby is behind the primary.", []string{"service", "node", "region"}}
)

func writeService(s *samples, view policy.View) {
	service, status, here := string(view.Name), monitor.Status(view), view.Here()
	s.set(&serviceInfo, 1, service, string(here.Region), string(here.Node), string(status.Mode),
		string(view.Spec.Strategy), string(status.Durability))
	for _, state := range model.ServiceStates {
		s.flag(&serviceState, state == status.State, service, string(state))
	}
	s.set(&serviceEpoch, float64(status.Epoch), service)
	s.set(&serviceWarnings, float64(len(status.Warnings)), service)
	s.duration(&serviceLease, view.Spec.Failover.Lease.Std(), service)
	s.flag(&leaseSuspended, status.LeaseSuspended, service)
	s.duration(&rtoObjective, view.Spec.Objectives.RTO.Std(), service)
	s.duration(&rpoObjective, view.Spec.Objectives.RPO.Std(), service)
	s.set(&availabilityObjective, math.Round(1e9*(1-view.Spec.ErrorBudget()))/1e9, service)
	if view.Spec.Engine().HasAgents {
		s.set(&serviceUnprotected, float64(status.Unprotected.Unlogged.Count), service, "unlogged")
		s.set(&serviceUnprotected, float64(status.Unprotected.Asynchronous.Count), service, "asynchronous")
		s.set(&serviceUnprotected, float64(status.Unprotected.Unsafe.Count), service, "unsafe")
	}
	if !view.Readiness.At.IsZero() {
		s.set(&readinessFailing, float64(len(view.Readiness.Failing)), service)
	}
	for _, node := range status.Nodes {
		name, region := string(node.Name), string(node.Region)
		s.set(&nodeInfo, 1, service, name, region, node.Role, node.Phase)
		// A managed database has no agents, and those of a released one may be gone.
		if report, heard := view.Reports[node.Name]; view.Spec.Engine().HasAgents && !view.Ownership.Released {
			s.flag(&nodeUp, heard && report.Departure == "", service, name, region)
		}
		if report, heard := view.Reports[node.Name]; heard {
			var bytes int64
			for _, dir := range report.Kept {
				bytes += dir.Bytes
			}
			s.set(&keptDirs, float64(len(report.Kept)), service, name, region)
			s.set(&keptSize, float64(bytes), service, name, region)
		}
		if node.Lag != nil {
			s.duration(&nodeLag, node.Lag.Std(), service, name, region)
		}
	}
}
