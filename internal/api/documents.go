package api

import (
	"context"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// The routes of what a cluster keeps beside its backups.
var (
	// RouteTopology is for admins, since parameters and hba lines can hold passwords.
	RouteTopology      = Route{"GET", "/v1/topology", admins}
	RouteNodeDocuments = Route{"POST", "/v1/node/documents", servers}
)

// DocumentsWait is the longest that an agent spends on storing documents.
const DocumentsWait = time.Minute

// TopologyFile is the file that was last applied, with its comments. Its JSON is a stored format.
type TopologyFile struct {
	Version uint64 `json:"version"`
	File    []byte `json:"file"`
}

// DocumentsOrder tells an agent what to store in a repository.
type DocumentsOrder struct {
	Plan       model.BackupPlan     `json:"plan"`
	Repository model.RepositoryName `json:"repository"`
	Record     model.ServiceRecord  `json:"record"`
	Topology   *TopologyFile        `json:"topology,omitempty"`
}

// Topology returns the file that was last applied.
func (c *Client) Topology(ctx context.Context) (TopologyFile, error) {
	return read[TopologyFile](ctx, c, RouteTopology)
}
