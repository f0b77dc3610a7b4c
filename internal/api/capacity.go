package api

import (
	"fmt"

	"github.com/failoverd/failoverd/internal/config"
)

// RouteWorkload has a server call a workload with its own credentials.
var RouteWorkload = Route{"POST", "/v1/member/workload", servers}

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

// Reading is how a workload is.
type Reading struct {
	Size  Size `json:"size"`
	Ready int  `json:"ready"`
	// LowestMin is the least that its autoscaler takes as Min.
	LowestMin int `json:"lowest_min,omitempty"`
	// Trouble is the provider's own word on why more are not ready.
	Trouble string `json:"trouble,omitempty"`
}

// WorkloadOrder asks for a reading, unless it asks for something else.
type WorkloadOrder struct {
	Service  config.ServiceName `json:"service"`
	Workload config.WorkloadID  `json:"workload"`
	// Try and Resize are the methods of those names.
	Try    bool    `json:"try,omitempty"`
	Resize *Resize `json:"resize,omitempty"`
}

// Resize is a change of a workload's size from the one that was last read.
type Resize struct {
	From Size `json:"from"`
	To   Size `json:"to"`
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
