package summary

import (
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
)

// ProxyStatus is one proxy of the topology.
type ProxyStatus struct {
	Name   model.MemberName `json:"name"`
	Region model.RegionName `json:"region"`
	Listen []model.Listener `json:"listen"`
	// Copies are its processes that report, in order of host.
	Copies []CopyStatus `json:"copies"`
}

// CopyStatus is one running process of a proxy.
type CopyStatus struct {
	ID      string `json:"id"`
	Host    string `json:"host"`
	Version string `json:"version"`
	// Leaving is set once it takes no new clients, and only waits for its sessions to finish.
	Leaving  bool                           `json:"leaving,omitempty"`
	Services map[model.ServiceName]CopyLoad `json:"services"`
	// Troubles are things that a person should see to.
	Troubles []string `json:"troubles,omitempty"`
}

// CopyLoad is a copy's clients of one service.
type CopyLoad struct {
	// Epoch is the one that it follows.
	Epoch    fencing.Epoch `json:"epoch"`
	Sessions int           `json:"sessions"`
	// Waiting clients have yet to get a session.
	Waiting int `json:"waiting"`
}

// Load sums the copies' clients of a service.
func (p ProxyStatus) Load(service model.ServiceName) (sessions, waiting int) {
	for _, running := range p.Copies {
		sessions += running.Services[service].Sessions
		waiting += running.Services[service].Waiting
	}
	return sessions, waiting
}

// SessionPlan is what a planned run would do to the sessions that are in proxies now. No session is counted twice.
type SessionPlan struct {
	Carried int `json:"carried"`
	Ended   int `json:"ended"`
	// Reasons splits Ended, by words that follow "it", such as "has temporary tables".
	Reasons map[string]int `json:"reasons,omitempty"`
	// InTransaction could not be examined. One whose transaction outlasts the drain is ended.
	InTransaction int `json:"in_transaction"`
	// Unknown are those of the copies that did not answer in time, or had too many to list.
	Unknown int `json:"unknown,omitempty"`
	// Summary says all of this in a sentence.
	Summary string `json:"summary"`
}
