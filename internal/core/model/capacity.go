package model

import (
	"fmt"
	"path"
)

// CapacityDriver says how a region is scaled.
type CapacityDriver string

// The capacity drivers.
const (
	DriverCommand    CapacityDriver = "command"
	DriverWebhook    CapacityDriver = "webhook"
	DriverASG        CapacityDriver = "asg"
	DriverECS        CapacityDriver = "ecs"
	DriverKubernetes CapacityDriver = "kubernetes"
)

// Capacity is something that is scaled up in the region that takes over.
type Capacity struct {
	Driver CapacityDriver `json:"driver"`
	// Run names an executable in each server's hooks directory.
	Run string `json:"run,omitempty"`
	URL string `json:"url,omitempty"`
	// TokenFile or TokenEnv names where each server finds the webhook's bearer token.
	TokenFile string   `json:"token_file,omitempty"`
	TokenEnv  string   `json:"token_env,omitempty"`
	Active    int      `json:"active"`
	Standby   int      `json:"standby"`
	Timeout   Duration `json:"timeout_seconds"`
	// Headroom names a hook that prints the most that a region could run.
	Headroom string `json:"headroom,omitempty"`

	// Workloads has one for each region of the service, if the driver is native.
	Workloads map[RegionName]Workload `json:"regions,omitempty"`
	// LikeHome asks for what the home region last ran, if that is more than Active.
	LikeHome bool `json:"like_home,omitempty"`
	// Ready is the percentage of the count at which a run goes on.
	Ready float64 `json:"ready,omitempty"`
	// LowersHome says that a switchover leaves the home region at Standby.
	LowersHome bool `json:"lowers_home,omitempty"`
}

// Native reports whether failoverd reads and sets the size itself, with no hook or webhook.
func (c Capacity) Native() bool { return len(c.Workloads) > 0 }

// Workload is what a native capacity driver scales in one region. Exactly one
// of Group, Service, Deployment and StatefulSet is set.
type Workload struct {
	// Group is an EC2 Auto Scaling group.
	Group string `json:"group,omitempty"`
	// Cluster and Service are of ECS.
	Cluster string `json:"cluster,omitempty"`
	Service string `json:"service,omitempty"`

	Deployment  string `json:"deployment,omitempty"`
	StatefulSet string `json:"statefulset,omitempty"`
	// Namespace is by default that of the context, or of the server's own pod.
	Namespace string `json:"namespace,omitempty"`
	// Kubeconfig is a file on each server, absolute or relative to its directory.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`
}

// OnAWS reports whether the workload is reached through its region's [AWS].
func (w Workload) OnAWS() bool { return w.Group != "" || w.Service != "" }

// InCluster reports whether only a server in the workload's own Kubernetes cluster can reach it.
func (w Workload) InCluster() bool { return !w.OnAWS() && w.Kubeconfig == "" }

// WorkloadID names a workload among those of a service. It is stored, so its wording is for good.
type WorkloadID string

// In names the workload of a region.
func (w Workload) In(region RegionName) WorkloadID {
	var name string
	switch {
	case w.Group != "":
		name = "group " + w.Group
	case w.Service != "":
		name = "ECS service " + path.Join(w.Cluster, w.Service)
	case w.Deployment != "":
		name = "deployment " + path.Join(w.Namespace, w.Deployment)
	default:
		name = "statefulset " + path.Join(w.Namespace, w.StatefulSet)
	}
	if w.Context != "" {
		name += " of " + w.Context
	}
	return WorkloadID(fmt.Sprintf("%s in %s", name, region))
}

// FindWorkload returns the capacity and the region of one of the service's workloads.
func (s Service) FindWorkload(id WorkloadID) (Capacity, RegionName, bool) {
	for _, spec := range s.Capacity {
		for region, workload := range spec.Workloads {
			if workload.In(region) == id {
				return spec, region, true
			}
		}
	}
	return Capacity{}, "", false
}

// Size is what a workload is set to. It is stored.
type Size struct {
	Desired int `json:"desired"`
	// Bounded is set if an autoscaler may move Desired, from Min to Max.
	Bounded bool `json:"bounded,omitempty"`
	Min     int  `json:"min,omitempty"`
	Max     int  `json:"max,omitempty"`
}

func (s Size) String() string {
	if s.Bounded {
		return fmt.Sprintf("%d (%d to %d)", s.Desired, s.Min, s.Max)
	}
	return fmt.Sprint(s.Desired)
}
