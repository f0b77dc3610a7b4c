package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/model"
)

// Verify restores to a scratch instance, checks it and removes it. The error
// names the cause of a failure, and the report is filled as far as the test got.
func Verify(ctx context.Context, source backup.Source, options VerifyOptions) (Report, error) {
	j, err := newJob(source, filepath.Join(options.ScratchDir, scratchPrefix+options.Name, scratchData), options.Options)
	if err != nil {
		return Report{}, err
	}
	defer j.closeLog()
	j.room.shared = true
	work, err := newScratch(options.ScratchDir, options.Name)
	if err != nil {
		return Report{}, err
	}
	var report Report
	server, err := j.run(ctx)
	report.Result = j.result
	if j.extracted {
		detail := fmt.Sprintf("%d bytes match their checksums", j.summary.Backup.Bytes)
		report.Results = []model.CheckResult{{Name: "manifest", Passed: true, Detail: detail}}
	} else if j.extractErr != nil {
		report.Results = []model.CheckResult{{Name: "manifest", Detail: j.extractErr.Error()}}
	}
	if err == nil {
		err = j.runChecks(ctx, options.Checks, &report)
		report.Checks = j.lap()
		if options.Keep {
			err = errors.Join(err, server.Stop(ctx))
		}
		server.Kill()
	}
	if err != nil && options.LogDir != "" {
		var logErr error
		report.Logs, logErr = j.keepLogs(options, err)
		err = errors.Join(err, logErr)
	}
	if !options.Keep || !j.recovered {
		return report, errors.Join(err, work.remove())
	}
	var aliasErr error
	report.Kept = j.dir
	report.SocketDir, aliasErr = socketAlias(j.dir)
	return report, errors.Join(err, aliasErr, work.keep())
}

// keepLogs saves the cause of a failure, with what PostgreSQL and its programs said.
func (j *job) keepLogs(options VerifyOptions, cause error) (string, error) {
	if err := os.MkdirAll(options.LogDir, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(options.LogDir, scratchPrefix+options.Name+"-*.log")
	if err != nil {
		return "", err
	}
	_, err = fmt.Fprintf(file, "%s restore test %s failed: %v\n", stamp(time.Now()), options.Name, cause)
	if log, missing := os.Open(filepath.Join(j.dir, logFile)); missing == nil {
		_, copyErr := io.Copy(file, log)
		err = errors.Join(err, copyErr, log.Close())
	}
	return file.Name(), errors.Join(err, file.Close())
}

// runChecks runs every check, also after one has failed.
func (j *job) runChecks(ctx context.Context, own []Check, report *Report) error {
	type check struct {
		name string
		run  func() (detail string, err error)
	}
	checks := []check{
		{"heartbeat", func() (string, error) { return j.checkHeartbeat(ctx, &report.Heartbeat) }},
		{"amcheck", func() (string, error) { return j.amcheck(ctx) }},
	}
	for _, each := range own {
		checks = append(checks, check{each.Name, func() (string, error) { return "true", j.checkSQL(ctx, each) }})
	}
	var failures error
	total := int64(len(checks))
	for i, each := range checks {
		j.progress(Checks, int64(i), total)
		detail, err := each.run()
		if ctx.Err() != nil {
			return errors.Join(failures, context.Cause(ctx))
		}
		if err != nil {
			detail, failures = err.Error(), errors.Join(failures, fmt.Errorf("check %q failed: %w", each.name, err))
		}
		report.Results = append(report.Results, model.CheckResult{Name: each.name, Passed: err == nil, Detail: detail})
	}
	j.progress(Checks, total, total)
	return failures
}
