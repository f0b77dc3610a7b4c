package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

// Who starts the runs and jobs that no person does.
const (
	BySchedule = "schedule"
	Automatic  = "automatic"
)

const (
	// standbyWait is how long a first backup waits for a standby to be taken from.
	standbyWait = 5 * time.Minute
	// maxBackupLag is how far behind a standby may be to be backed up.
	maxBackupLag = 5 * time.Minute
	// A backup that is made up for waits from firstRetry to lastRetry after the one before.
	firstRetry, lastRetry = 10 * time.Second, time.Hour
)

// Running reports whether a job is under way or waits for its turn.
func Running(job model.Job) bool { return job.Status == model.JobRunning }

// NewJob checks a request, and chooses the job's node and repositories.
func NewJob(v policy.View, request model.JobRequest) (model.Job, error) {
	if v.Spec.Engine().ProviderBacksUp && request.Kind == model.JobTest {
		return newManagedTest(v, request)
	}
	if _, err := v.Cluster.BackupPlan(v.Name); err != nil {
		return model.Job{}, err
	}
	job, all := model.Job{Service: v.Name, JobRequest: request}, v.Spec.Backup.Destinations()
	for _, name := range request.Repositories {
		if !slices.Contains(all, name) {
			return job, model.Errorf(model.CodeInvalid, "%s has no repository %.80q; it has: %s", v.Name, name, state.List(all))
		}
	}
	job.Repositories = slices.DeleteFunc(slices.Clone(all), func(name model.RepositoryName) bool {
		return len(request.Repositories) > 0 && !slices.Contains(request.Repositories, name)
	})
	switch request.Kind {
	case model.JobBackup:
		if job.Node = backupNode(v, job.Repositories); job.Node == "" {
			return job, model.Errorf(model.CodeConflict, "%s has no running primary, which a backup needs; see: drctl status %[1]s", v.Name)
		}
	case model.JobTest:
		job.Node, job.Repositories = v.Spec.Backup.Verify.Node, []model.RepositoryName{inTurn(v, job.Repositories)}
	default:
		return job, model.Errorf(model.CodeInvalid, "the kind of a job is %s or %s, not %.80q", model.JobBackup, model.JobTest, request.Kind)
	}
	return job, nil
}

// inTurn picks the repository that has gone longest without a test.
func inTurn(v policy.View, repositories []model.RepositoryName) model.RepositoryName {
	tested := map[model.RepositoryName]model.JobID{}
	for _, job := range v.Cluster.JobsOf(v.Name, model.JobTest) {
		if job.Status != model.JobSkipped {
			tested[job.Repositories[0]] = job.ID
		}
	}
	return slices.MinFunc(repositories, func(a, b model.RepositoryName) int { return cmp.Compare(tested[a], tested[b]) })
}

// backupNode spares the primary where it can. A node whose backups keep failing
// gives way to the next.
func backupNode(v policy.View, repositories []model.RepositoryName) model.MemberName {
	if report, _ := v.Report(v.Holder); report.Phase != model.PhasePrimary || !v.Writing {
		return ""
	}
	// A standby's backup starts at the primary's last checkpoint, which may lie before the damage.
	if slices.ContainsFunc(repositories, func(name model.RepositoryName) bool { return Broken(v, name) != "" }) {
		return v.Holder
	}
	failures := map[model.MemberName]int{}
	for _, job := range slices.Backward(v.Cluster.JobsOf(v.Name, model.JobBackup)) {
		if len(job.Backups) > 0 {
			break
		} else if job.Status == model.JobFailed {
			failures[job.Node]++
		}
	}
	return slices.MinFunc(BackupNodes(v), func(a, b model.MemberName) int { return cmp.Compare(failures[a], failures[b]) })
}

// BackupNodes lists the nodes that a backup may come from, the primary last.
func BackupNodes(v policy.View) []model.MemberName {
	return append(slices.DeleteFunc(v.Standbys(), func(node model.MemberName) bool {
		report, _ := v.Report(node)
		return v.Spec.Backup.Traits().PrimaryOnly || !report.Streaming ||
			report.Position.Timeline != v.Lineage.Current() || v.Lag(node).Std() > maxBackupLag
	}), v.Holder)
}

// NextDue is when the schedule next calls for a kind of job, or zero if it is off.
func NextDue(v policy.View, kind model.JobKind) time.Time {
	schedule := v.Spec.Schedules().Schedule
	if kind == model.JobTest {
		schedule = v.Spec.Schedules().Verify.Schedule
	}
	return schedule.Next(v.Backups.Cursor(kind))
}

// DueJob returns the job that a schedule or the state of a repository calls
// for, and who is said to start it.
func DueJob(v policy.View) (command commands.Command, by string) {
	if v.Spec.Engine().ProviderBacksUp {
		return dueManagedTest(v)
	}
	if _, moving := v.Cluster.ActiveRun(v.Name); v.Spec.Backup == nil || moving || v.Ownership.Released {
		return nil, ""
	}
	for _, kind := range []model.JobKind{model.JobBackup, model.JobTest} {
		due := NextDue(v, kind)
		if due.IsZero() || due.After(v.Now) || slices.ContainsFunc(v.Cluster.JobsOf(v.Name, kind), Running) ||
			(kind == model.JobTest && len(v.Backups.Latest) == 0) {
			continue
		}
		if job, err := NewJob(v, model.JobRequest{Kind: kind}); err == nil {
			job.Reason = "due at " + due.UTC().Format(time.DateTime+" UTC")
			return commands.StartJob{Job: job, Due: due}, BySchedule
		}
	}
	request, reason := model.JobRequest{Kind: model.JobBackup}, ""
	for _, name := range v.Spec.Backup.Destinations() {
		if why := needsBackup(v, name); why != "" {
			request.Repositories, reason = append(request.Repositories, name), cmp.Or(reason, why)
		}
	}
	if reason == "" || resting(v) {
		return owedTest(v), Automatic
	}
	job, err := NewJob(v, request)
	standbyToCome := job.Node == v.Holder && len(v.Standbys()) > 0 && v.Spec.Strategy != model.BackupRestore &&
		len(v.LatestTerms().Standbys) == 0 && v.Now.Sub(v.Backups.Since) < standbyWait
	if err != nil || standbyToCome {
		return nil, ""
	}
	job.Reason = reason
	return commands.StartJob{Job: job}, Automatic
}

func needsBackup(v policy.View, name model.RepositoryName) string {
	switch latest := v.Backups.Latest[name]; {
	case latest.IsZero():
		return fmt.Sprintf("%s has no backup yet", name)
	case latest.Before(v.Backups.Fired[model.JobBackup]):
		return fmt.Sprintf("%s lacks the last scheduled backup", name)
	}
	return Broken(v, name)
}

// Broken is what the primary has found wrong with a repository since its newest backup.
func Broken(v policy.View, name model.RepositoryName) string {
	for _, archive := range v.Reports[v.Holder].Archives {
		if archive.Repository == name && archive.AsOf.Equal(v.Backups.Latest[name]) {
			return archive.Broken
		}
	}
	return ""
}

// resting keeps a fault that no backup cures from causing one after another.
func resting(v policy.View) bool {
	jobs := v.Cluster.JobsOf(v.Name, model.JobBackup)
	if len(jobs) == 0 || slices.ContainsFunc(jobs, Running) {
		return len(jobs) > 0
	}
	last, pause := jobs[len(jobs)-1], firstRetry
	if last.Status == model.JobCancelled {
		pause = lastRetry
	}
	for _, job := range slices.Backward(jobs[:len(jobs)-1]) {
		if job.By != Automatic || pause >= lastRetry {
			break
		}
		pause *= 3
	}
	return v.Now.Sub(last.Ended).Abs() < min(pause, lastRetry)
}

// JobOrder returns what to tell the agent of a job, and whether its turn has come.
// Backups wait for earlier backups, and tests for every earlier job.
func JobOrder(v policy.View, job model.Job) (order model.JobOrder, ready bool, err error) {
	order = model.JobOrder{Job: job, Primary: v.Holder, PrimaryAddress: v.Spec.Nodes()[v.Holder].Address, Expire: true}
	order.BinDir = cmp.Or(v.Spec.Nodes()[job.Node].BinDir, v.Cluster.Topology.Agents[job.Node].BinDir)
	if order.Plan, err = v.Cluster.BackupPlan(v.Name); err != nil {
		return order, false, err
	}
	if run, active := v.Cluster.ActiveRun(v.Name); active && run.Restores() && !run.Promoted {
		order.Expire = false
	}
	for _, earlier := range v.Cluster.Jobs {
		if earlier.ID >= job.ID || earlier.Service != job.Service || !Running(earlier) {
			continue
		}
		if job.Kind == model.JobTest || earlier.Kind == model.JobBackup {
			return order, false, nil
		}
		order.Expire = false
	}
	return order, true, nil
}

// Due is when a schedule of backups or tests calls for the job after one that began at last. It is zero if the schedule is off.
func Due(v policy.View, schedule model.Schedule, last time.Time) time.Time {
	return schedule.Next(slices.MaxFunc([]time.Time{last, v.Backups.Since}, time.Time.Compare))
}
