package render

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Listing writes what one repository can restore.
func Listing(w io.Writer, l api.Listing) {
	name := "repository " + Clean(string(l.Repository))
	switch {
	case l.Error != "":
		fmt.Fprintf(w, "%s cannot be read: %s\n", name, Clean(l.Error))
		return
	case len(l.Windows) == 0:
		fmt.Fprintf(w, "%s: nothing can be restored\n", name)
	default:
		fmt.Fprintf(w, "%s: %s of WAL\n", name, Bytes(l.WALBytes))
	}
	for _, window := range l.Windows {
		from, to := Restorable(window)
		fmt.Fprintf(w, "  restorable from %s to %s\n", from, to)
	}
	for _, gap := range l.Gaps {
		fmt.Fprintf(w, "  gap after %s: WAL from %s to %s is missing\n", Time(gap.After), Clean(gap.First), Clean(gap.Last))
	}
	for _, damage := range l.Damage {
		fmt.Fprintf(w, "  damage in %s\n", Clean(damage.String()))
	}
	rows := [][]string{{"BACKUP", "FINISHED", "NODE", "TIMELINE", "SIZE", "STORED", "TESTED"}}
	for _, b := range l.Backups {
		tested := "-"
		if b.Damaged {
			tested = "DAMAGED"
		} else if b.Verified {
			tested = "passed"
		}
		rows = append(rows,
			[]string{string(b.ID), Time(b.Finished), b.Node, fmt.Sprint(b.Stop.Timeline), Bytes(b.Bytes), Bytes(b.StoredBytes), tested})
	}
	section(w, rows)
}

// Restorable rounds a window inwards, so that both ends can be given to drctl restore as they are.
func Restorable(window backup.Window) (from, to string) {
	return moment(window.From.Add(time.Millisecond - 1).Truncate(time.Millisecond)), moment(window.To.Truncate(time.Millisecond))
}

// moment is [Time] to the millisecond.
func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000 UTC") }

// JobTitle introduces a job.
func JobTitle(job model.Job) string {
	return Clean(fmt.Sprintf("%s of %s on %s, repository %s, by %s%s",
		job.Title(), job.Service, job.Place(), state.List(job.Repositories), job.By, prefixed(": ", job.Reason)))
}

// Job writes what a job found, then its outcome.
func Job(w io.Writer, job model.Job) {
	for _, b := range job.Backups {
		line := fmt.Sprintf("%s has %s: %s, stored as %s", b.Repository, b.ID, Bytes(b.Bytes), Bytes(b.StoredBytes))
		if b.Expired > 0 {
			line += fmt.Sprintf("; older backups removed: %d", b.Expired)
		}
		if b.Mended > 0 {
			line += fmt.Sprintf("; damaged or missing objects mended: %d", b.Mended)
		}
		if b.Damaged > 0 {
			line += fmt.Sprintf("; damage that cannot be mended: %s; see: drctl backup list %s", Count(b.Damaged, "object"), job.Service)
		}
		fmt.Fprintln(w, " ", Clean(line))
	}
	if job.Test != nil {
		Table(w, "  ", testRows(job, *job.Test))
	}
	for _, warning := range job.Warnings {
		fmt.Fprintln(w, "  warning:", Clean(warning))
	}
	switch job.Status {
	case model.JobRunning:
		fmt.Fprintf(w, "%s has been under way since %s\n", job.Title(), Time(job.Started))
	case model.JobSkipped:
		fmt.Fprintf(w, "%s was skipped: %s\n", job.Title(), Clean(job.Error))
	case model.JobFailed:
		fmt.Fprintf(w, "%s failed: %s\n", job.Title(), strings.ReplaceAll(CleanLines(job.Error), "\n", "\n  "))
		if job.Kind == model.JobTest {
			fmt.Fprintln(w, "  to repeat it:", Clean(job.Repeat()))
		}
	default:
		fmt.Fprintf(w, "%s %s after %s\n", job.Title(), Clean(string(job.Status)), Duration(job.Ended.Sub(job.Started)))
	}
}

func testRows(job model.Job, t model.RestoreTest) (rows facts) {
	rows.add(true, "target", "%s", moment(t.Target))
	rows.add(t.Backup != "", "backup", "%s", t.Backup)
	rows.add(!t.Reached.IsZero(), "last commit", "%s", moment(t.Reached))
	rows.add(t.RTO > 0 && job.Region == "", "phases", "fetch %s, replay %s, start %s, checks %s",
		Duration(t.Fetch.Std()), Duration(t.Replay.Std()), Duration(t.Start.Std()), Duration(t.Checking.Std()))
	rows.add(t.RTO > 0 && job.Region == "", "restored", "%s and %s of WAL, at %s/s", Bytes(t.Bytes), Bytes(t.WALBytes), Bytes(t.Throughput))
	rows.add(t.RTO > 0, "RTO", "%s (objective %s)", Duration(t.RTO.Std()), t.Objectives.RTO)
	rows.add(true, "RPO", "%s (objective %s)", Duration(t.RPO.Std()), t.Objectives.RPO)
	rows.add(t.WorstRTO > 0, "worst RTO", "%s in the window, estimated", Duration(t.WorstRTO.Std()))
	rows.add(!t.BreaksRTO.IsZero(), "growth", "breaks the RTO on %s, estimated", t.BreaksRTO.Format(time.DateOnly))
	for _, check := range t.Checks {
		verdict := map[bool]string{true: "passed", false: "FAILED"}[check.Passed]
		rows.add(true, "check "+check.Name, "%s", strings.TrimSuffix(verdict+": "+check.Detail, ": "))
	}
	rows.add(t.Logs != "", "logs", "%s on %s", t.Logs, job.Node)
	rows.add(t.Kept != "", "kept", "%s on %s", t.Kept, job.Node)
	return rows
}

// Jobs writes one line for each job.
func Jobs(w io.Writer, jobs []model.Job) {
	if len(jobs) == 0 {
		fmt.Fprintln(w, "no backups or restore tests yet")
		return
	}
	rows := [][]string{{"JOB", "SERVICE", "KIND", "STATUS", "STARTED", "REPOSITORY", "NODE", "BY", "RTO", "RPO"}}
	for _, job := range jobs {
		rto, rpo := "-", "-"
		if job.Test != nil && job.Test.RTO > 0 {
			rto, rpo = Duration(job.Test.RTO.Std()), Duration(job.Test.RPO.Std())
		}
		rows = append(rows, []string{
			fmt.Sprint(job.ID), string(job.Service), string(job.Kind), string(job.Status), Time(job.Started),
			state.List(job.Repositories), job.Place(), job.By, rto, rpo,
		})
	}
	Table(w, "", rows)
}

func backupStatus(w io.Writer, s summary.BackupStatus) {
	line := func(what, last string, next time.Time) {
		if !next.IsZero() {
			last += "; next " + Time(next)
		}
		fmt.Fprintf(w, "  last %s: %s\n", what, Clean(last))
	}
	backup, test := "none", "none"
	if !s.LastBackup.IsZero() {
		backup = Time(s.LastBackup)
	}
	if job := s.LastTest; job != nil {
		if test = fmt.Sprintf("%s, %s", Time(job.Started), job.Status); job.Test != nil && job.Test.RTO > 0 {
			test += fmt.Sprintf(", RTO %s, RPO %s", Duration(job.Test.RTO.Std()), Duration(job.Test.RPO.Std()))
		}
	}
	if !s.Managed {
		line("backup", backup, s.NextBackup)
	}
	line("restore test", test, s.NextTest)
}
