package api

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	// ListingWait is the longest that an agent spends on listing a repository.
	ListingWait = 20 * time.Second
	// FlushWait is the longest that a primary waits for its log to be archived.
	FlushWait = 10 * time.Second
)

// Listing is what one repository really holds of a service.
type Listing struct {
	Repository model.RepositoryName `json:"repository"`
	backup.Catalog
	// Error says why the repository could not be listed.
	Error string `json:"error,omitempty"`
}

// BackupPlan returns where a service's backups are.
func (c *Client) BackupPlan(ctx context.Context, service model.ServiceName) (model.BackupPlan, error) {
	return read[model.BackupPlan](ctx, c, RouteBackupPlan.With(string(service)))
}

// Backups lists every repository of a service.
func (c *Client) Backups(ctx context.Context, service model.ServiceName) ([]Listing, error) {
	return do[[]Listing](ctx, c, RouteBackups.With(string(service)), Empty{}, ListingWait+callTimeout)
}

// FlushWAL returns once all that the primary has committed is archived.
func (c *Client) FlushWAL(ctx context.Context, service model.ServiceName) error {
	_, err := Do[Empty](ctx, c, RouteFlush.With(string(service)), Empty{})
	return err
}

// StartJob queues a backup or a restore test.
func (c *Client) StartJob(ctx context.Context, service model.ServiceName, request model.JobRequest) (model.Job, error) {
	return Do[model.Job](ctx, c, RouteStartJob.With(string(service)), request)
}

// Jobs lists the jobs of a service, or of all if it is empty, newest first.
func (c *Client) Jobs(ctx context.Context, service model.ServiceName) ([]model.Job, error) {
	return read[[]model.Job](ctx, c, RouteJobs.Query(url.Values{"service": {string(service)}}))
}

// Job returns one job.
func (c *Client) Job(ctx context.Context, id model.JobID) (model.Job, error) {
	return read[model.Job](ctx, c, RouteJob.With(strconv.FormatUint(uint64(id), 10)))
}

// CancelJob ends a job that is queued or running.
func (c *Client) CancelJob(ctx context.Context, id model.JobID) (model.Job, error) {
	return Do[model.Job](ctx, c, RouteCancelJob.With(strconv.FormatUint(uint64(id), 10)), Empty{})
}

// JobState is an agent's answer to an order.
type JobState struct {
	// Attempt changes when the agent has restarted and begun the job anew.
	Attempt  string            `json:"attempt"`
	Progress model.JobProgress `json:"progress"`
	// Outcome is set once the job has ended.
	Outcome *model.JobOutcome `json:"outcome,omitempty"`
}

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
