package model

import (
	"cmp"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// JobID numbers the backups and restore tests of a cluster from 1.
type JobID uint64

// JobKind says what a job does.
type JobKind string

// The kinds of job.
const (
	JobBackup JobKind = "backup"
	JobTest   JobKind = "restore-test"
	// JobRestore is a step of a run, whose number it takes. It is in no history of jobs.
	JobRestore JobKind = "restore"
	// JobScratch promotes a copy of a standby for a rehearsal, and is numbered likewise.
	JobScratch JobKind = "scratch"
	// JobRebuild is the part of a rebuild drill before its restore, and is numbered likewise.
	JobRebuild JobKind = "rebuild"
)

// JobStatus is how far a job has come.
type JobStatus string

// The statuses of a job. One that waits for its turn is running.
const (
	JobRunning   JobStatus = "running"
	JobSucceeded JobStatus = "succeeded"
	JobFailed    JobStatus = "failed"
	JobCancelled JobStatus = "cancelled"
	// JobSkipped is a restore test that could not be run, and so says nothing of the backups.
	JobSkipped JobStatus = "skipped"
)

// JobRequest asks for a job.
type JobRequest struct {
	Kind JobKind `json:"kind"`
	// Repositories default to all for a backup, and to the next in turn for a test.
	Repositories []RepositoryName `json:"repositories,omitempty"`
	// ToTime is a test's target, by default a random moment of the window.
	ToTime time.Time `json:"to_time,omitzero"`
	// Keep leaves a test's restored directory in place.
	Keep bool `json:"keep,omitempty"`
	// Token makes a request that is sent twice start one job.
	Token string `json:"token,omitempty"`
}

// Job is one backup or restore test. Its JSON is a stored format.
type Job struct {
	ID      JobID       `json:"id"`
	Service ServiceName `json:"service"`
	JobRequest
	Node MemberName `json:"node"`
	// Region takes the place of Node for a managed database.
	Region RegionName `json:"region,omitempty"`
	// By is a credential, "schedule" or "automatic".
	By      string    `json:"by"`
	Reason  string    `json:"reason,omitempty"`
	Status  JobStatus `json:"status"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	JobOutcome
	// Progress is known to the leader while the job runs, and is not stored.
	Progress *JobProgress `json:"progress,omitempty"`
}

// JobProgress is how many bytes of its present phase a job has done.
type JobProgress struct {
	Phase string `json:"phase"`
	Done  int64  `json:"done"`
	Total int64  `json:"total"`
}

// JobOutcome is what a job found. It has failed if Error is set, unless it was skipped.
type JobOutcome struct {
	Error   string `json:"error,omitempty"`
	Skipped bool   `json:"skipped,omitempty"`
	// BadPage is set if the error is a damaged page on the job's node.
	BadPage  bool          `json:"bad_page,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
	Backups  []BackupTaken `json:"backups,omitempty"`
	Test     *RestoreTest  `json:"test,omitempty"`
	// Restored is the history of the copy that a restore made, and Reached its last commit.
	Restored wal.Lineage `json:"restored,omitempty"`
	Reached  time.Time   `json:"reached,omitzero"`
	// Detail says what a rehearsal did.
	Detail string `json:"detail,omitempty"`
}

// BackupTaken is a backup that is complete in one repository.
type BackupTaken struct {
	Repository  RepositoryName `json:"repository"`
	ID          string         `json:"id"`
	Bytes       int64          `json:"bytes"`
	StoredBytes int64          `json:"stored_bytes"`
	// Expired counts the older backups that retention then removed.
	Expired int `json:"expired,omitempty"`
	// Mended and Damaged count the objects that the check after the backup mended, and could not.
	Mended  int `json:"mended,omitempty"`
	Damaged int `json:"damaged,omitempty"`
	// Untested is set if no backup of this database in the repository has passed a restore test, or the last to pass is lost.
	Untested bool `json:"untested,omitempty"`
}

// RestoreTest is what a restore test measured.
type RestoreTest struct {
	Backup string `json:"backup,omitempty"`
	// Target is zero for the latest moment. Reached is the last commit replayed.
	Target  time.Time `json:"target,omitzero"`
	Reached time.Time `json:"reached,omitzero"`

	Fetch    Duration `json:"fetch_seconds"`
	Replay   Duration `json:"replay_seconds"`
	Start    Duration `json:"start_seconds"`
	Checking Duration `json:"checks_seconds"`
	Bytes    int64    `json:"bytes"`
	WALBytes int64    `json:"wal_bytes"`
	// Throughput is of the backup and the log together, over the RTO.
	Throughput int64 `json:"bytes_per_second"`

	// RTO is the time to the first query, zero if there was none. RPO is the age
	// of the newest moment that could be restored when the test began.
	RTO        Duration   `json:"rto_seconds"`
	RPO        Duration   `json:"rpo_seconds"`
	Objectives Objectives `json:"objectives"`
	// WorstRTO is an estimate for the slowest moment of the window, and
	// BreaksRTO one of when growth will take that past the objective.
	WorstRTO  Duration  `json:"estimated_worst_rto_seconds,omitempty"`
	BreaksRTO time.Time `json:"estimated_rto_broken,omitzero"`

	Checks []CheckResult `json:"checks,omitempty"`
	// Logs and Kept are directories on the job's node.
	Logs string `json:"logs,omitempty"`
	Kept string `json:"kept,omitempty"`
}

// CheckResult is one check of a restored database.
type CheckResult struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail,omitempty"`
}

// Repeat is the command that runs a restore test again and, on a node, keeps what it restores.
func (j Job) Repeat() string {
	command := "drctl backup verify " + string(j.Service)
	for _, repository := range j.Repositories {
		command += " --repository " + string(repository)
	}
	target := j.ToTime
	if j.Test != nil && !j.Test.Target.IsZero() {
		target = j.Test.Target
	}
	if !target.IsZero() {
		command += " --to-time " + target.UTC().Format(time.RFC3339Nano)
	}
	if j.Region != "" {
		return command
	}
	return command + " --keep"
}

// Place is where a job runs.
func (j Job) Place() string { return cmp.Or(string(j.Node), string(j.Region)) }

// Title names a job in a sentence.
func (j Job) Title() string {
	switch j.Kind {
	case JobTest:
		return fmt.Sprintf("restore test %d", j.ID)
	case JobRestore:
		return fmt.Sprintf("the restore of run %d", j.ID)
	case JobScratch, JobRebuild:
		return fmt.Sprintf("the scratch copy of run %d", j.ID)
	default:
		return fmt.Sprintf("backup %d", j.ID)
	}
}

// JobOrder tells an agent to do a job, unless it is doing it or has done it.
type JobOrder struct {
	Job  Job        `json:"job"`
	Plan BackupPlan `json:"plan"`
	// Primary, if set, is whom to ask for the end of the log.
	Primary        MemberName `json:"primary"`
	PrimaryAddress Address    `json:"primary_address"`
	BinDir         string     `json:"bin_dir,omitempty"`
	// Expire lets a backup apply the retention, which a test under way forbids.
	Expire bool `json:"expire"`
	// A restore goes beside DataDir and onto Timeline. Key is the text of a backup
	// key, for a node that has only the public half.
	DataDir  string       `json:"data_dir,omitempty"`
	Timeline wal.Timeline `json:"timeline,omitempty"`
	Key      []byte       `json:"key,omitempty"`
	// Layout is as the node's adoption found it.
	Layout Layout `json:"layout,omitzero"`
	// ToLSN and ToName are the targets that a restore may have in place of a time.
	ToLSN  wal.LSN `json:"to_lsn,omitempty"`
	ToName string  `json:"to_name,omitempty"`
	// Topology is the live file, which a rebuild must find in the repository.
	Topology []byte `json:"topology,omitempty"`
}
