package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/state"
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

func running(job api.Job) bool { return job.Status == api.JobRunning }

// Repositories names where the service's backups go.
func (v View) Repositories() []config.RepositoryName {
	if v.Spec.Backup.Engine == config.EnginePgBackRest {
		return []config.RepositoryName{config.RepositoryName(config.EnginePgBackRest)}
	}
	return v.Spec.Backup.Repositories
}

// NewJob checks a request, and chooses the job's node and repositories.
func (v View) NewJob(request api.JobRequest) (api.Job, error) {
	if v.Spec.Managed != nil && request.Kind == api.JobTest {
		return v.newManagedTest(request)
	}
	if _, err := v.Cluster.BackupPlan(v.Name); err != nil {
		return api.Job{}, err
	}
	job, all := api.Job{Service: v.Name, JobRequest: request}, v.Repositories()
	for _, name := range request.Repositories {
		if !slices.Contains(all, name) {
			return job, api.Errorf(api.CodeInvalid, "%s has no repository %.80q; it has: %s", v.Name, name, state.List(all))
		}
	}
	job.Repositories = slices.DeleteFunc(slices.Clone(all), func(name config.RepositoryName) bool {
		return len(request.Repositories) > 0 && !slices.Contains(request.Repositories, name)
	})
	switch request.Kind {
	case api.JobBackup:
		if job.Node = v.backupNode(job.Repositories); job.Node == "" {
			return job, api.Errorf(api.CodeConflict, "%s has no running primary, which a backup needs; see: drctl status %[1]s", v.Name)
		}
	case api.JobTest:
		job.Node, job.Repositories = v.Spec.Backup.Verify.Node, []config.RepositoryName{v.inTurn(job.Repositories)}
	default:
		return job, api.Errorf(api.CodeInvalid, "the kind of a job is %s or %s, not %.80q", api.JobBackup, api.JobTest, request.Kind)
	}
	return job, nil
}

// inTurn picks the repository that has gone longest without a test.
func (v View) inTurn(repositories []config.RepositoryName) config.RepositoryName {
	tested := map[config.RepositoryName]api.JobID{}
	for _, job := range v.Cluster.JobsOf(v.Name, api.JobTest) {
		if job.Status != api.JobSkipped {
			tested[job.Repositories[0]] = job.ID
		}
	}
	return slices.MinFunc(repositories, func(a, b config.RepositoryName) int { return cmp.Compare(tested[a], tested[b]) })
}

// backupNode spares the primary where it can. A node whose backups keep failing
// gives way to the next.
func (v View) backupNode(repositories []config.RepositoryName) config.MemberName {
	if report, _ := v.Report(v.Holder); report.Phase != api.PhasePrimary || !v.Writing {
		return ""
	}
	// A standby's backup starts at the primary's last checkpoint, which may lie before the damage.
	if slices.ContainsFunc(repositories, func(name config.RepositoryName) bool { return v.broken(name) != "" }) {
		return v.Holder
	}
	failures := map[config.MemberName]int{}
	for _, job := range slices.Backward(v.Cluster.JobsOf(v.Name, api.JobBackup)) {
		if len(job.Backups) > 0 {
			break
		} else if job.Status == api.JobFailed {
			failures[job.Node]++
		}
	}
	return slices.MinFunc(v.BackupNodes(), func(a, b config.MemberName) int { return cmp.Compare(failures[a], failures[b]) })
}

// BackupNodes lists the nodes that a backup may come from, the primary last.
func (v View) BackupNodes() []config.MemberName {
	return append(slices.DeleteFunc(v.standbys(), func(node config.MemberName) bool {
		report, _ := v.Report(node)
		return v.Spec.Backup.Engine == config.EnginePgBackRest || !report.Streaming ||
			report.Position.Timeline != v.Lineage.Current() || v.lag(node).Std() > maxBackupLag
	}), v.Holder)
}

func (v View) next(kind api.JobKind) time.Time {
	schedule := v.Spec.Schedules().Schedule
	if kind == api.JobTest {
		schedule = v.Spec.Schedules().Verify.Schedule
	}
	return schedule.Next(v.Backups.Cursor(kind))
}

// DueJob returns the job that a schedule or the state of a repository calls
// for, and who is said to start it.
func (v View) DueJob() (command state.Command, by string) {
	if v.Spec.Managed != nil {
		return v.dueManagedTest()
	}
	if _, moving := v.Cluster.ActiveRun(v.Name); v.Spec.Backup == nil || moving || v.Custody.Released {
		return nil, ""
	}
	for _, kind := range []api.JobKind{api.JobBackup, api.JobTest} {
		due := v.next(kind)
		if due.IsZero() || due.After(v.Now) || slices.ContainsFunc(v.Cluster.JobsOf(v.Name, kind), running) ||
			(kind == api.JobTest && len(v.Backups.Latest) == 0) {
			continue
		}
		if job, err := v.NewJob(api.JobRequest{Kind: kind}); err == nil {
			job.Reason = "due at " + due.UTC().Format(time.DateTime+" UTC")
			return state.StartJob{Job: job, Due: due}, BySchedule
		}
	}
	request, reason := api.JobRequest{Kind: api.JobBackup}, ""
	for _, name := range v.Repositories() {
		if why := v.needsBackup(name); why != "" {
			request.Repositories, reason = append(request.Repositories, name), cmp.Or(reason, why)
		}
	}
	if reason == "" || v.resting() {
		return v.owedTest(), Automatic
	}
	job, err := v.NewJob(request)
	standbyToCome := job.Node == v.Holder && len(v.standbys()) > 0 && v.Spec.Strategy != config.BackupRestore && len(v.LatestTerms().Standbys) == 0 && v.Now.Sub(v.Backups.Since) < standbyWait
	if err != nil || standbyToCome {
		return nil, ""
	}
	job.Reason = reason
	return state.StartJob{Job: job}, Automatic
}

func (v View) needsBackup(name config.RepositoryName) string {
	switch latest := v.Backups.Latest[name]; {
	case latest.IsZero():
		return fmt.Sprintf("%s has no backup yet", name)
	case latest.Before(v.Backups.Fired[api.JobBackup]):
		return fmt.Sprintf("%s lacks the last scheduled backup", name)
	}
	return v.broken(name)
}

// broken is what the primary has found wrong with a repository since its newest backup.
func (v View) broken(name config.RepositoryName) string {
	for _, archive := range v.Reports[v.Holder].Archives {
		if archive.Repository == name && archive.AsOf.Equal(v.Backups.Latest[name]) {
			return archive.Broken
		}
	}
	return ""
}

// resting keeps a fault that no backup cures from causing one after another.
func (v View) resting() bool {
	jobs := v.Cluster.JobsOf(v.Name, api.JobBackup)
	if len(jobs) == 0 || slices.ContainsFunc(jobs, running) {
		return len(jobs) > 0
	}
	last, pause := jobs[len(jobs)-1], firstRetry
	if last.Status == api.JobCancelled {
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

// Order returns what to tell the agent of a job, and whether its turn has come.
// Backups wait for earlier backups, and tests for every earlier job.
func (v View) Order(job api.Job) (order api.JobOrder, ready bool, err error) {
	order = api.JobOrder{Job: job, Primary: v.Holder, PrimaryAddress: v.Spec.Nodes()[v.Holder].Address, Expire: true}
	order.BinDir = cmp.Or(v.Spec.Nodes()[job.Node].BinDir, v.Cluster.Topology.Agents[job.Node].BinDir)
	if order.Plan, err = v.Cluster.BackupPlan(v.Name); err != nil {
		return order, false, err
	}
	if run, active := v.Cluster.ActiveRun(v.Name); active && run.Restores() && !run.Promoted {
		order.Expire = false
	}
	for _, earlier := range v.Cluster.Jobs {
		if earlier.ID >= job.ID || earlier.Service != job.Service || !running(earlier) {
			continue
		}
		if job.Kind == api.JobTest || earlier.Kind == api.JobBackup {
			return order, false, nil
		}
		order.Expire = false
	}
	return order, true, nil
}
