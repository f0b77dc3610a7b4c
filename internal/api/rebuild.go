package api

import (
	"context"

	"github.com/failoverd/failoverd/internal/core/model"
)

// The routes of a service that has no database yet.
var (
	RouteInitDB     = Route{"POST", "/v1/services/{service}/initdb", admins}
	RouteNodeRecord = Route{"POST", "/v1/node/record", servers}
)

// RecordOrder asks an agent for the newest [model.ServiceRecord] in a service's repositories.
type RecordOrder struct {
	Plan model.BackupPlan `json:"plan"`
	// Key is the text of the backup key, if the agent may lack it.
	Key []byte `json:"key,omitempty"`
}

// InitDB has a service make an empty database, whatever its repositories hold.
func (c *Client) InitDB(ctx context.Context, service model.ServiceName) (model.Placement, error) {
	return Do[model.Placement](ctx, c, RouteInitDB.With(string(service)), Empty{})
}
