package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
)

// launch starts PostgreSQL on dir. The files become its descriptors from 3 on.
func (j *job) launch(dir string, settings map[string]string, files ...*os.File) (*pgbin.Scratch, error) {
	cmd := j.command(context.Background(), dir, "postgres", "-D", dir, "-c", "restart_after_crash=off", "-c", "autovacuum=off")
	quitWithParent(cmd.SysProcAttr)
	cmd.ExtraFiles = files
	server, err := pgbin.Launch(cmd, settings, j.log)
	if err != nil {
		return nil, fmt.Errorf("start PostgreSQL in %s: %w", dir, err)
	}
	return server, nil
}

// command prepares one of PostgreSQL's programs to run in dir as the owner.
func (j *job) command(ctx context.Context, dir, name string, args ...string) *exec.Cmd {
	cmd := pgbin.Command(ctx, j.BinDir, name, args...)
	cmd.Dir = dir
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	}
	if j.Owner != nil {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(j.Owner.UID), Gid: uint32(j.Owner.GID)}
	}
	return cmd
}

// findPrograms settles BinDir on the backup's major version.
func (j *job) findPrograms(ctx context.Context) error {
	major := j.summary.Backup.PostgresVersion
	candidates := []string{j.BinDir}
	if j.BinDir == "" {
		candidates = append(candidates, fmt.Sprintf("/usr/lib/postgresql/%d/bin", major), fmt.Sprintf("/usr/pgsql-%d/bin", major),
			fmt.Sprintf("/opt/homebrew/opt/postgresql@%d/bin", major), fmt.Sprintf("/usr/local/opt/postgresql@%d/bin", major))
	}
	var first error
	for _, candidate := range candidates {
		dir, err := programsOf(ctx, candidate, major)
		if err == nil {
			j.BinDir = dir
			return nil
		}
		first = cmp.Or(first, err)
	}
	return fmt.Errorf("backup %s needs PostgreSQL %d (on Debian, the package postgresql-%[2]d): %w", j.summary.Backup.ID, major, first)
}

func programsOf(ctx context.Context, candidate string, major int) (string, error) {
	dir, err := pgbin.FindBinDir(candidate)
	if err != nil {
		return "", err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	output, err := pgbin.Run(ctx, dir, "pg_controldata", "--version")
	if err != nil {
		return "", err
	}
	var found int
	if _, err := fmt.Sscanf(output, "pg_controldata (PostgreSQL) %d", &found); err != nil || found != major {
		return "", errors.New(dir + " holds " + strings.TrimSpace(strings.TrimPrefix(output, "pg_controldata ")))
	}
	return dir, nil
}
