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
	return Do[Run](ctx, c, RouteReplace.With(string(service)), request)
}
