package api

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/wal"
)

const (
	// ListingWait is the longest that an agent spends on listing a repository.
	ListingWait = 20 * time.Second
	// FlushWait is the longest that a primary waits for its log to be archived.
	FlushWait = 10 * time.Second
)

// BackupPlan is all that is needed to find a service's backups, but the key.
type BackupPlan struct {
	Spec     config.BackupSpec `json:"spec"`
	SystemID wal.SystemID      `json:"system_id"`
	Lineage  wal.Lineage       `json:"lineage"`
	// BackedUp is when the newest backup in each repository began.
	BackedUp map[config.RepositoryName]time.Time `json:"backed_up,omitempty"`
}

// Listing is what one repository really holds of a service.
type Listing struct {
	Repository config.RepositoryName `json:"repository"`
	backup.Catalog
	// Error says why the repository could not be listed.
	Error string `json:"error,omitempty"`
}

// Archiving tells an agent where its node's log goes.
type Archiving struct {
	Spec config.BackupSpec `json:"spec"`
	// BackedUp is when the newest backup in each repository began.
	BackedUp map[config.RepositoryName]time.Time `json:"backed_up,omitempty"`
	// Doubted is when a restore test last failed, after which the repositories are checked.
	Doubted time.Time `json:"doubted,omitzero"`
}

// ArchiveReport is how a node's archiving to one repository is going.
type ArchiveReport struct {
	Repository config.RepositoryName `json:"repository"`
	// Trouble says why the log is not reaching the repository.
	Trouble string `json:"trouble,omitempty"`
	// Broken says why the repository needs a newer backup than the one that began at AsOf.
	Broken string    `json:"broken,omitempty"`
	AsOf   time.Time `json:"as_of,omitzero"`
	// Damage names what could not be mended in the repository.
	Damage string `json:"damage,omitempty"`
	// Backlog is the log that the repository lacks, and Waited how long there has been work and no progress.
	Backlog uint64          `json:"backlog_bytes,omitempty"`
	Waited  config.Duration `json:"waited_seconds,omitempty"`
}

// BackupStatus sums up a service's backups.
type BackupStatus struct {
	// LastBackup is when the newest backup that succeeded began.
	LastBackup time.Time `json:"last_backup,omitzero"`
	NextBackup time.Time `json:"next_backup,omitzero"`
	// LastTest is the latest restore test that has ended.
	LastTest *Job      `json:"last_test,omitempty"`
	NextTest time.Time `json:"next_test,omitzero"`
	// Managed is set if AWS takes the backups.
	Managed bool `json:"managed,omitempty"`
	// Troubles are those of the service's warnings that tell of a failed backup, or of an archive that is stalled, broken or overdue.
	Troubles []string `json:"troubles,omitempty"`
	// Failed are the repositories whose last backup failed, and Stalled those that WAL does not reach.
	Failed  []config.RepositoryName `json:"failed_repositories,omitempty"`
	Stalled []config.RepositoryName `json:"stalled_repositories,omitempty"`
}

// BackupPlan returns where a service's backups are.
func (c *Client) BackupPlan(ctx context.Context, service config.ServiceName) (BackupPlan, error) {
	return read[BackupPlan](ctx, c, RouteBackupPlan.With(string(service)))
}

// Backups lists every repository of a service.
func (c *Client) Backups(ctx context.Context, service config.ServiceName) ([]Listing, error) {
	return do[[]Listing](ctx, c, RouteBackups.With(string(service)), Empty{}, ListingWait+callTimeout)
}

// FlushWAL returns once all that the primary has committed is archived.
func (c *Client) FlushWAL(ctx context.Context, service config.ServiceName) error {
	_, err := Do[Empty](ctx, c, RouteFlush.With(string(service)), Empty{})
	return err
}

// StartJob queues a backup or a restore test.
func (c *Client) StartJob(ctx context.Context, service config.ServiceName, request JobRequest) (Job, error) {
	return Do[Job](ctx, c, RouteStartJob.With(string(service)), request)
}

// Jobs lists the jobs of a service, or of all if it is empty, newest first.
func (c *Client) Jobs(ctx context.Context, service config.ServiceName) ([]Job, error) {
	return read[[]Job](ctx, c, RouteJobs.Query(url.Values{"service": {string(service)}}))
}

// Job returns one job.
func (c *Client) Job(ctx context.Context, id JobID) (Job, error) {
	return read[Job](ctx, c, RouteJob.With(strconv.FormatUint(uint64(id), 10)))
}

// CancelJob ends a job that is queued or running.
func (c *Client) CancelJob(ctx context.Context, id JobID) (Job, error) {
	return Do[Job](ctx, c, RouteCancelJob.With(strconv.FormatUint(uint64(id), 10)), Empty{})
}
