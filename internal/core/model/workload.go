package model

import (
	"fmt"
	"path"
)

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
