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
