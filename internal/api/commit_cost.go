package api

import (
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// The routes by which the cost of a synchronous commit is measured.
var (
	// RouteNodeCommitCost has a primary's agent time its calls of RouteNodeTrialFlush on a standby's.
	RouteNodeCommitCost = Route{"POST", "/v1/node/commit-cost", servers}
	// RouteNodeTrialFlush puts one page on the disk of the node's WAL, and leaves nothing there.
	RouteNodeTrialFlush = Route{"POST", "/v1/node/trial-flush", agents}
)

// CommitCostWait bounds a measurement.
const CommitCostWait = 2500 * time.Millisecond

// CommitCost is the median of what a commit would wait for.
type CommitCost struct {
	RoundTrip time.Duration `json:"round_trip_nanoseconds"`
	// Flush is zero if the standby's disk could not be tried.
	Flush time.Duration `json:"flush_nanoseconds"`
}

// CommitCostOrder names the standby.
type CommitCostOrder struct {
	Node    model.MemberName `json:"node"`
	Address model.Address    `json:"address"`
}
