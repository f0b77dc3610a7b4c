package api

import (
	"context"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/config"
)

// The routes of a service that has no database yet.
var (
	RouteInitDB     = Route{"POST", "/v1/services/{service}/initdb", admins}
	RouteNodeRecord = Route{"POST", "/v1/node/record", servers}
)

// Holding is what a node has found of its service in one repository. Its JSON is a stored format.
type Holding struct {
	Repository config.RepositoryName `json:"repository"`
	backup.Holding
	// Places are those of the topology that the node went by.
	Places string `json:"places"`
	// Error says why that is not known.
	Error string `json:"error,omitempty"`
}

// RecordOrder asks an agent for the newest [ServiceRecord] in a service's repositories.
type RecordOrder struct {
	Plan BackupPlan `json:"plan"`
	// Key is the text of the backup key, if the agent may lack it.
	Key []byte `json:"key,omitempty"`
}

// InitDB has a service make an empty database, whatever its repositories hold.
func (c *Client) InitDB(ctx context.Context, service config.ServiceName) (Placement, error) {
	return Do[Placement](ctx, c, RouteInitDB.With(string(service)), Empty{})
}
