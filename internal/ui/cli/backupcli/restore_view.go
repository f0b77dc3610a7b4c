package backupcli

import (
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/restore"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// RestoreReport is a restore as --json prints it.
type RestoreReport struct {
	Service    model.ServiceName `json:"service"`
	Dir        string            `json:"directory"`
	Repository string            `json:"repository"`
	Backup     backup.Backup     `json:"backup"`
	TargetTime time.Time         `json:"target_time,omitzero"`
	Reached    time.Time         `json:"last_commit,omitzero"`
	End        backup.Position   `json:"end"`
	Bytes      int64             `json:"bytes"`
	WALBytes   int64             `json:"wal_bytes"`
	Fetch      model.Duration    `json:"fetch_seconds"`
	Replay     model.Duration    `json:"replay_seconds"`
	Start      model.Duration    `json:"start_seconds"`
	Total      model.Duration    `json:"total_seconds"`
	Port       int               `json:"port"`
	SocketDir  string            `json:"socket_dir"`
	Superuser  string            `json:"superuser"`
	Database   string            `json:"database"`
	// The commands are for a shell.
	StartCommand   string   `json:"start_command"`
	ConnectCommand string   `json:"connect_command"`
	StopCommand    string   `json:"stop_command"`
	Warnings       []string `json:"warnings"`
}

// restoreView tells the user how a restore goes.
type restoreView struct {
	app      *console.Console
	service  model.ServiceName
	dir      string
	target   backup.Target
	bar      *render.Bar
	warnings []string
}

func newRestoreView(a *console.Console, service model.ServiceName, dir string, target backup.Target) *restoreView {
	return &restoreView{app: a, service: service, dir: dir, target: target, bar: render.NewBar(a.Human())}
}

func (v *restoreView) planned(summary backup.Summary) {
	goal := model.Moment(v.target.Time, v.target.LSN, v.target.Name)
	fmt.Fprintln(v.app.Human(),
		render.CleanLines(fmt.Sprintf("restoring %s to %s, on timeline %d\n  from %s: the backup of %s (%s) and %s of WAL",
			v.service, goal, summary.Timeline, summary.Repository, render.Time(summary.Backup.Finished),
			render.Bytes(summary.Backup.Bytes), render.Count(len(summary.Segments()), "segment"))))
}

// maxWarnings is for a repository in which every object is damaged.
const maxWarnings = 100

func (v *restoreView) warn(err error) {
	if len(v.warnings) < maxWarnings {
		v.warnings = append(v.warnings, err.Error())
		v.bar.Close()
		v.app.Warn([]string{err.Error()})
	}
}

func (v *restoreView) finish(result restore.Result, owner *account) error {
	command := func(program string, args ...string) string {
		words := append([]string{filepath.Join(result.BinDir, program)}, args...)
		if owner != nil {
			words = append(owner.become(), words...)
		}
		return console.ShellLine(words)
	}
	login := []string{"-h", result.SocketDir, "-p", strconv.Itoa(result.Port), "-U", result.Superuser}
	if result.Database != result.Superuser {
		login = append(login, "-d", result.Database)
	}
	total := result.Fetch + result.Replay + result.Start
	report := RestoreReport{
		Service: v.service, Dir: v.dir, Repository: result.Summary.Repository, Backup: result.Summary.Backup,
		TargetTime: v.target.Time, Reached: result.Reached, End: result.End, Bytes: result.Bytes, WALBytes: result.WALBytes,
		Fetch: model.Duration(result.Fetch), Replay: model.Duration(result.Replay), Start: model.Duration(result.Start),
		Total: model.Duration(total),
		Port:  result.Port, SocketDir: result.SocketDir, Superuser: result.Superuser, Database: result.Database,
		Warnings:       console.OrEmpty(v.warnings),
		StartCommand:   command("pg_ctl", "start", "-D", v.dir, "-l", filepath.Join(v.dir, "postgres.log")),
		ConnectCommand: command("psql", login...),
		StopCommand:    command("pg_ctl", "stop", "-D", v.dir),
	}
	reached := "it ends at " + result.End.String()
	if !result.Reached.IsZero() {
		reached = fmt.Sprintf("its last commit is of %s, and %s", model.Moment(result.Reached, 0, ""), reached)
	}
	fmt.Fprintln(v.app.Human(), render.CleanLines(fmt.Sprintf(
		"restored %s into %s in %s (fetch %s, replay %s, start %s)\n  %s\n  to start it: %s\n  to connect:  %s\n  to stop it:  %s",
		v.service, v.dir, render.Duration(total),
		render.Duration(result.Fetch), render.Duration(result.Replay), render.Duration(result.Start),
		reached, report.StartCommand, report.ConnectCommand, report.StopCommand)))
	return v.app.Emit(report)
}
