package model

import (
	"strconv"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// ReplacePlan is what a replacement would do, as the node that restores has found.
type ReplacePlan struct {
	Target     string `json:"target"`
	Repository string `json:"repository"`
	// Backup, which ended at Finished, and so many Segments of WAL would be replayed along Timeline.
	Backup   string       `json:"backup"`
	Finished time.Time    `json:"finished"`
	Bytes    int64        `json:"bytes"`
	Segments int          `json:"segments"`
	Timeline wal.Timeline `json:"timeline"`
	// Drops says which commits would be gone.
	Drops string `json:"drops"`
	// Warnings are moved to those of the run.
	Warnings []string `json:"warnings,omitempty"`
}

// Moment says in words where a restore stops.
func Moment(at time.Time, lsn wal.LSN, name string) string {
	switch {
	case !at.IsZero():
		return at.UTC().Format("2006-01-02 15:04:05.999999 UTC")
	case lsn != 0:
		return "LSN " + lsn.String()
	case name != "":
		return "the restore point " + strconv.Quote(name)
	}
	return "the latest moment"
}
