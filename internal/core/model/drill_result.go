package model

import (
	"fmt"
	"time"
)

// DrillResult is what a drill expected and what it found. Its JSON is a stored format.
type DrillResult struct {
	Name  DrillName `json:"name"`
	Depth DrillKind `json:"depth"`
	// Runbook is the one that it tries.
	Runbook        RunbookName `json:"runbook"`
	RunbookVersion int         `json:"runbook_version,omitempty"`
	Fault          FaultKind   `json:"fault,omitempty"`
	Expect         Hypothesis  `json:"expect"`
	// Through is the proxy's address, if its client uses one.
	Through Address `json:"through,omitempty"`
	// Risk says how it could lose data.
	Risk string `json:"risk,omitempty"`
	// Measured is nil for a rehearsal, and until the end.
	Measured *Measured `json:"measured,omitempty"`
	Rebuilt  *Rebuilt  `json:"rebuilt,omitempty"`
}

// Rebuilt is what the rehearsal of a rebuild found. Its JSON is a stored format.
type Rebuilt struct {
	Repository RepositoryName `json:"repository"`
	// Reached is the newest moment in it, and RPO the age of that.
	Reached time.Time `json:"reached"`
	RPO     Duration  `json:"rpo_seconds"`
	// Preparation is the time before the restore. RTO adds that to the first query, and is zero until then.
	Preparation Duration `json:"preparation_seconds"`
	RTO         Duration `json:"rto_seconds"`
}

// Result says in words what a rebuild has measured, or nothing.
func (r *Rebuilt) Result() string {
	if r == nil || r.RTO == 0 {
		return ""
	}
	return fmt.Sprintf("a rebuild from %s on a scratch copy took %s, and would lose %s",
		r.Repository, r.RTO.Std().Round(10*time.Millisecond), r.RPO.Std().Round(100*time.Millisecond))
}

// Found is what a drill that ended in a status has measured of a failover. It is nil if the drill
// ended badly before its client had met any outage.
func (d DrillResult) Found(status RunStatus) *Measured {
	if m := d.Measured; m != nil && (status == RunSucceeded || m.Down > 0 || m.RTO > 0 || m.Lost > 0) {
		return m
	}
	return nil
}

// Measured is what a drill's client saw. Its JSON is a stored format.
type Measured struct {
	// Observed is for how long it tried, and Down for how much of that in vain.
	Observed Duration `json:"observed_seconds"`
	Down     Duration `json:"down_seconds"`
	// RTO is the longest time from one success to the next that had a failure in it, or Pause if that is longer.
	RTO Duration `json:"rto_seconds"`
	// RPO is the time that the acknowledged writes which were lost spanned.
	RPO    Duration `json:"rpo_seconds"`
	Writes int      `json:"writes"`
	Lost   int      `json:"lost_writes"`
	// Outages are the first few, from the start of the observation.
	Outages []Span `json:"outages,omitempty"`
	// Failing is the error of the last attempt.
	Failing string `json:"failing,omitempty"`
	// Pause is the longest that an attempt through a proxy was held and did not fail.
	Pause Duration `json:"pause_seconds,omitempty"`
	// Held is for how long the present attempt has been, unless Down counts that time already.
	Held Duration `json:"held_seconds,omitempty"`
	// SinceServed is how long ago the last attempt began that has succeeded through a proxy.
	SinceServed Duration `json:"since_served_seconds,omitempty"`
}

// ErrorRate is the percentage of the time in which the client failed.
func (m Measured) ErrorRate() float64 { return 100 * float64(m.Down) / float64(max(1, m.Observed)) }
