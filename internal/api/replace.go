package api

import (
	"context"
	"strconv"
	"time"

	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/wal"
)

// ReplaceRequest asks for production to go back to a moment. At most one target is set. With none, it is the latest moment.
type ReplaceRequest struct {
	ToTime time.Time `json:"to_time,omitzero"`
	ToLSN  wal.LSN   `json:"to_lsn,omitempty"`
	ToName string    `json:"to_name,omitempty"`
	// Key is the text of the backup key. It goes to the node that restores, and is stored nowhere.
	Key []byte `json:"key,omitempty"`
	RunRequest
}

// ReplaceWait is the longest that a node spends on the checks of a replacement.
const ReplaceWait = FlushWait + 2*ListingWait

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

// MaxRestorePoint is PostgreSQL's limit on the name of a restore point.
const MaxRestorePoint = 63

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

// Replace starts a run that takes a service's data back.
func (c *Client) Replace(ctx context.Context, service config.ServiceName, request ReplaceRequest) (Run, error) {
	timeout := callTimeout
	if request.DryRun {
		timeout += ReplaceWait
	}
	return do[Run](ctx, c, RouteReplace.With(string(service)), request, timeout)
}
