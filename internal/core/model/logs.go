package model

import "github.com/failoverd/failoverd/runbooks"

// Logs are the last lines of a member's logs, less all that is not failoverd's or PostgreSQL's own words.
type Logs struct {
	Daemon   string `json:"daemon"`
	Postgres string `json:"postgres,omitempty"`
}

// Underway tells an agent which run its service is in, for its log. It comes with
// each assignment, and as the reply to each report.
type Underway struct {
	// Index is that of the state which says so.
	Index uint64 `json:"index"`
	Run   RunID  `json:"run,omitempty"`
	// Step is the one that began last.
	Step runbooks.StepID `json:"step,omitempty"`
}
