package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/inspect"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/engine/postgres/private"
	"github.com/failoverd/failoverd/internal/platform/disk"
)

func (r *Runner) rehearsalDir() string {
	return filepath.Join(r.Dir.Path, "scratch", "failoverd-rehearsal")
}

// rehearse copies the node's standby, promotes the copy where it can reach
// nothing, commits on it and removes it.
func (t *task) rehearse(ctx context.Context) (_ string, err error) {
	if t.Node == nil {
		return "", errors.New("this agent has no database")
	}
	live, dir := t.Node.Get().Instance, t.rehearsalDir()
	if err := cmp.Or(os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	began := time.Now()
	copied, err := copyStandby(ctx, live, dir)
	if err != nil {
		return "", err
	}
	control, err := copied.Control(ctx)
	if err != nil {
		return "", err
	}
	server, err := private.Start(ctx, copied, dir, max(control.Timeline, t.Plan.Lineage.Current()))
	if err != nil {
		return "", err
	}
	defer server.Stop()
	conn, err := server.Await(ctx, 0)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	ready := time.Now()
	if _, err := conn.Exec(ctx, `select pg_promote(true, 3600)`); err != nil {
		return "", err
	}
	if _, err := conn.Exec(ctx, `select pg_logical_emit_message(true, 'failoverd', '')`); err != nil {
		return "", fmt.Errorf("the promoted copy takes no write: %w", err)
	}
	return fmt.Sprintf("a copy of %s was made in %s, and committed %s after it was told to promote",
		t.Job.Node, ready.Sub(began).Round(time.Millisecond), time.Since(ready).Round(time.Millisecond)), nil
}

// copyStandby leaves nothing in the copy that leads out of dir.
func copyStandby(ctx context.Context, live postgres.Instance, dir string) (postgres.Instance, error) {
	copied := postgres.Instance{BinDir: live.BinDir, DataDir: filepath.Join(dir, "data"), ConfigFile: live.ConfigFile,
		SocketDir: live.SocketDir}
	survey, err := inspect.TakeSurvey(ctx, live, true)
	if err != nil {
		return copied, err
	}
	// The standby may share the disk, and must not find it full.
	if free, err := disk.FreeSpace(dir); err != nil || free < survey.Bytes+survey.Bytes/2 {
		return copied, cmp.Or(err, fmt.Errorf("the copy has %d MiB, and needs half as much again free in %s, which has %d MiB",
			survey.Bytes>>20, dir, free>>20))
	}
	conn, err := live.Dial(ctx)
	if err != nil {
		return copied, err
	}
	// The owner may have closed the usual login.
	copied.User = conn.Config().User
	_ = conn.Close(ctx)
	args := []string{
		"--host", live.SocketDir, "--port", fmt.Sprint(live.Address.Port()), "--username", copied.User, "--no-password",
		"--dbname", pgsession.Program("failoverd rehearsal"),
		"--pgdata", copied.DataDir, "--wal-method=stream", "--checkpoint=fast", "--no-manifest", "--no-sync",
	}
	spaces, _ := os.ReadDir(filepath.Join(live.DataDir, "pg_tblspc"))
	escape := strings.NewReplacer("=", `\=`).Replace
	for _, space := range spaces {
		// With no mapping, pg_basebackup refuses the directory, which is not empty.
		if target, err := os.Readlink(filepath.Join(live.DataDir, "pg_tblspc", space.Name())); err == nil {
			args = append(args, "--tablespace-mapping", escape(target)+"="+escape(filepath.Join(dir, "tablespace-"+space.Name())))
		}
	}
	_, err = pgbin.Run(ctx, live.BinDir, "pg_basebackup", args...)
	return copied, err
}
