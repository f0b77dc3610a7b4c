package model

import "time"

// History is what has happened to a service. Its JSON is a stored format.
type History struct {
	// Since is when it first served, or the oldest moment that is still known. Up is when it last began to.
	Since time.Time `json:"since"`
	Up    time.Time `json:"up"`
	// Outage is set while it is down.
	Outage *Record `json:"outage,omitempty"`
	// Records are in order of their ends. Days sum up those for which there was no more room.
	Records []Record `json:"records,omitempty"`
	Days    []Day    `json:"days,omitempty"`
	// Gaps are the latest, oldest first.
	Gaps []ArchiveGap `json:"gaps,omitempty"`
}

// ArchiveGap is a spell in which something was wrong with a service's archive or backups.
type ArchiveGap struct {
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	What    string    `json:"what"`
	Detail  string    `json:"detail"`
}

// RecordKind says what a [Record] is of.
type RecordKind string

// The kinds of record.
const (
	RecordOutage     RecordKind = "outage"
	RecordFailover   RecordKind = "failover"
	RecordSwitchover RecordKind = "switchover"
	RecordReplace    RecordKind = "replace"
	RecordDrill      RecordKind = "drill"
	RecordTest       RecordKind = "restore-test"
)

// Record is one thing that has happened.
type Record struct {
	Kind RecordKind `json:"kind"`
	// ID is the number of its run or job. For an outage, it is that of the run that ended it.
	ID      uint64    `json:"id,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	Status  string    `json:"status,omitempty"`
	By      string    `json:"by,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	Error   string    `json:"error,omitempty"`
	// Planned is set for an outage that a drill or a planned run caused.
	Planned bool `json:"planned,omitempty"`

	From           Placement    `json:"from,omitzero"`
	To             Placement    `json:"to,omitzero"`
	Runbook        string       `json:"runbook,omitempty"`
	RunbookVersion int          `json:"runbook_version,omitempty"`
	Drill          *DrillResult `json:"drill,omitempty"`
	// InDrill is the drill that a move was part of.
	InDrill RunID `json:"in_drill,omitempty"`

	// Objectives are as they were then, and in a report a drill has its own. A move's RPO is a bound, and its RTO is
	// the outage that the servers saw with the TTL added.
	Objectives Objectives `json:"objectives,omitzero"`
	RTO        *Duration  `json:"rto_seconds,omitempty"`
	RPO        *Duration  `json:"rpo_seconds,omitempty"`
	TTL        Duration   `json:"ttl_seconds,omitempty"`
	Steps      []Span     `json:"steps,omitempty"`
	// Unprotected is what a move can have lost even with an RPO of zero.
	Unprotected Unprotected `json:"unprotected,omitzero"`
	// Lost is as in [Run].
	Lost int `json:"lost_transactions,omitempty"`
	// Target says what a restore or its test went back to, and Repositories are those of a test.
	Target       string           `json:"target,omitempty"`
	Repositories []RepositoryName `json:"repositories,omitempty"`
}

// Succeeded reports whether the run or job ended well.
func (r Record) Succeeded() bool { return r.Status == string(RunSucceeded) }

// Span is a part of a timeline.
type Span struct {
	Name   string   `json:"name,omitempty"`
	Start  Duration `json:"start_seconds"`
	Length Duration `json:"length_seconds"`
	Failed bool     `json:"failed,omitempty"`
}

// Day is the sums of one day, in UTC.
type Day struct {
	Day time.Time `json:"day"`
	Sums
}

// Sums count records.
type Sums struct {
	// Failures are the outages that nobody planned, and Failed is their length. Down is that of all.
	Failures int      `json:"failures"`
	Failed   Duration `json:"failed_seconds"`
	Down     Duration `json:"down_seconds"`
	// Failovers leaves out those of drills, and Drills leaves out rehearsals.
	Failovers    int `json:"failovers"`
	Switchovers  int `json:"switchovers"`
	Drills       int `json:"drills"`
	Rehearsals   int `json:"rehearsals"`
	RestoreTests int `json:"restore_tests"`
	// Unsuccessful counts the runs and tests that did not end well.
	Unsuccessful int `json:"unsuccessful"`
}

// Add counts one more record.
func (s *Sums) Add(r Record) {
	length := Duration(r.Ended.Sub(r.Started))
	switch {
	case r.Kind == RecordOutage && r.Planned:
		s.Down += length
	case r.Kind == RecordOutage:
		s.Down, s.Failed, s.Failures = s.Down+length, s.Failed+length, s.Failures+1
	case r.InDrill != 0:
		return
	case r.Kind == RecordFailover:
		s.Failovers++
	case r.Kind == RecordSwitchover:
		s.Switchovers++
	case r.Kind == RecordTest:
		s.RestoreTests++
	case r.Drill != nil && r.Drill.Depth.OnScratch():
		s.Rehearsals++
	case r.Drill != nil:
		s.Drills++
	}
	if r.Kind != RecordOutage && !r.Succeeded() {
		s.Unsuccessful++
	}
}
