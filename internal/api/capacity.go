package api

import "github.com/failoverd/failoverd/internal/core/model"

// RouteWorkload has a server call a workload with its own credentials.
var RouteWorkload = Route{"POST", "/v1/member/workload", servers}

// Reading is how a workload is.
type Reading struct {
	Size  model.Size `json:"size"`
	Ready int        `json:"ready"`
	// LowestMin is the least that its autoscaler takes as Min.
	LowestMin int `json:"lowest_min,omitempty"`
	// Trouble is the provider's own word on why more are not ready.
	Trouble string `json:"trouble,omitempty"`
}

// WorkloadOrder asks for a reading, unless it asks for something else.
type WorkloadOrder struct {
	Service  model.ServiceName `json:"service"`
	Workload model.WorkloadID  `json:"workload"`
	// Try and Resize are the methods of those names.
	Try    bool    `json:"try,omitempty"`
	Resize *Resize `json:"resize,omitempty"`
}

// Resize is a change of a workload's size from the one that was last read.
type Resize struct {
	From model.Size `json:"from"`
	To   model.Size `json:"to"`
}

// Grows reports whether the change asks for more.
func (r Resize) Grows() bool { return r.To.Desired > r.From.Desired }

// Rebounds reports whether it changes the autoscaler's bounds.
func (r Resize) Rebounds() bool { return r.To.Min != r.From.Min || r.To.Max != r.From.Max }

// Sets reports whether the desired count must still be set, now that it is found at
// current. What an autoscaler has added since the reading is never taken away by growing.
func (r Resize) Sets(current int) bool {
	return r.To.Desired != r.From.Desired && r.To.Desired != current && (!r.Grows() || current < r.To.Desired)
}
