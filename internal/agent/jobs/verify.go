package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/platform/durable"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/restore"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/agent/archiver"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/provider/repositories"
)

// These bound what a test, and a restore in place, have to say in the Raft log.
const maxWarnings, maxRestoreWarnings = 5, 3

func warnIn(outcome *model.JobOutcome, most int) func(error) {
	return func(err error) {
		if len(outcome.Warnings) < most {
			outcome.Warnings = append(outcome.Warnings, brief(err))
		}
	}
}

// test restores from one repository alone, since a fallback would hide its damage. It restores as
// after a disaster, and uses what the cluster knows only to judge where that has led.
func (t *task) test(ctx context.Context, key seal.Key, outcome *model.JobOutcome) error {
	spec, repository := t.Plan.Spec.Backup, t.Job.Repositories[0]
	if spec.Traits().UsesKey && !key.CanRead() {
		return fmt.Errorf("%s has only the public backup key; run drctl init again and copy backup.key to its directory", t.Job.Node)
	}
	t.progress("plan", 0, 0)
	store := repositories.Open(t.Plan.Spec, t.Dir.Path, key).Expecting(t.Plan.BackedUp)
	source, err := store.Source(ctx, "", repository)
	if err != nil {
		return err
	}
	began := time.Now()
	catalog, err := t.currentCatalog(ctx, source)
	if err != nil {
		return err
	}
	if len(catalog.Windows) == 0 {
		return fmt.Errorf("nothing in %s can be restored: %w", repository, archiver.CheckRestorable(catalog))
	}
	newest := catalog.Windows[len(catalog.Windows)-1].To
	test := &model.RestoreTest{Target: t.Job.ToTime, Objectives: spec.Objectives, RPO: model.Duration(max(0, began.Sub(newest)))}
	if test.Target.IsZero() {
		test.Target = randomMoment(catalog.Windows, began.Add(-spec.Retain.Std()))
	} else if err := t.checkMoment(ctx, source, catalog, test.Target); err != nil {
		return err
	}
	outcome.Test = test
	report, err := t.verify(ctx, source, test.Target, outcome)
	record(test, report)
	if err != nil {
		return err
	}
	if !t.Plan.Lineage.Contains(report.End) && report.Summary.Timeline <= t.Plan.Lineage.Current() {
		return fmt.Errorf("a restore from %s alone ended at %s, which is not in the live database's history", repository, report.End)
	}
	estimate(test, catalog, began)
	marking, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	if err := store.MarkVerified(marking, repository, t.Plan.SystemID, report.Summary.Backup.ID); err != nil {
		outcome.Warnings = append(outcome.Warnings, "retention cannot be told to keep the tested backup: "+brief(err))
	}
	outcome.Warnings = append(outcome.Warnings, cautions(test, catalog, began)...)
	return judge(test, catalog, repository)
}

func (t *task) verify(ctx context.Context, source backup.Source, target time.Time, outcome *model.JobOutcome) (restore.Report, error) {
	spec := t.Plan.Spec.Backup.Verify
	options := restore.VerifyOptions{
		Options: restore.Options{
			Target: backup.Target{Time: target}, BinDir: t.BinDir, RateLimit: spec.RateLimit,
			Warn:     warnIn(outcome, maxWarnings),
			Progress: t.progress,
		},
		ScratchDir: cmp.Or(spec.ScratchDir, filepath.Join(t.Dir.Path, "scratch")), Name: fmt.Sprintf("%s-%d", t.Job.Service, t.Job.ID),
		Keep: t.Job.Keep, LogDir: filepath.Join(t.Dir.StateDir(), "restore-tests"),
	}
	for _, check := range spec.Checks {
		options.Checks = append(options.Checks, restore.Check{Name: check.Name, Database: check.Database, SQL: check.SQL})
	}
	if err := t.useScratch(options.ScratchDir); err != nil {
		return restore.Report{}, err
	}
	return restore.Verify(ctx, source, options)
}

func record(test *model.RestoreTest, report restore.Report) {
	test.Backup, test.Reached, test.Logs, test.Kept = string(report.Summary.Backup.ID), report.Reached, report.Logs, report.Kept
	test.Fetch, test.Replay = model.Duration(report.Fetch), model.Duration(report.Replay)
	test.Start, test.Checking = model.Duration(report.Start), model.Duration(report.Checks)
	test.Bytes, test.WALBytes = report.Bytes, report.WALBytes
	if report.Start > 0 {
		test.RTO = test.Fetch + test.Replay + test.Start
		test.Throughput = int64(float64(test.Bytes+test.WALBytes) / test.RTO.Std().Seconds())
	}
	for _, result := range report.Results {
		result.Detail = fmt.Sprintf("%.300s", result.Detail)
		test.Checks = append(test.Checks, result)
	}
}

// judge holds a restore that worked to the objectives. One moment that restores
// says nothing of the newest, which is the one that a disaster asks for.
func judge(test *model.RestoreTest, catalog backup.Catalog, repository model.RepositoryName) error {
	if err := archiver.CheckRestorable(catalog); err != nil {
		return fmt.Errorf("%s cannot be restored to the latest moment: %w", repository, err)
	}
	var failures []error
	if test.RPO > test.Objectives.RPO {
		failures = append(failures, fmt.Errorf("the WAL archive has stopped or lags: its newest moment was %s old, and the RPO is %s",
			test.RPO.Std().Round(time.Second), test.Objectives.RPO))
	}
	if test.RTO > test.Objectives.RTO {
		failures = append(failures, fmt.Errorf("too slow: the first query came after %s, and the RTO is %s",
			test.RTO.Std().Round(time.Millisecond), test.Objectives.RTO))
	}
	return errors.Join(failures...)
}

// The agent lists its scratch directories before it uses them, so that after a
// crash it can clear them with no word from a server.
const scratchFormat = 1

func (r *Runner) scratchFile() string { return filepath.Join(r.Dir.StateDir(), "scratch.json") }

func (r *Runner) scratchDirs() ([]string, error) {
	dirs, _, err := durable.Load[[]string](r.scratchFile(), scratchFormat)
	return dirs, err
}

func (r *Runner) useScratch(dir string) error {
	r.scratch.Lock()
	defer r.scratch.Unlock()
	dirs, err := r.scratchDirs()
	if err != nil {
		return err
	} else if slices.Contains(dirs, dir) {
		return restore.Sweep(dir)
	}
	return durable.Save(r.scratchFile(), scratchFormat, append(dirs, dir))
}

func (r *Runner) sweep() {
	r.scratch.Lock()
	defer r.scratch.Unlock()
	dirs, err := r.scratchDirs()
	if err != nil {
		r.Log.Warn("cannot tell where restore tests have run", "error", err)
	}
	if err := os.RemoveAll(r.rehearsalDir()); err != nil {
		r.Log.Warn("cannot remove what a rehearsal left", "error", err)
	}
	for _, dir := range dirs {
		if err := restore.Sweep(dir); err != nil {
			r.Log.Warn("cannot remove what a restore test left", "scratch_dir", dir, "error", err)
		}
	}
}
