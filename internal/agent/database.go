package agent

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/logs"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
)

const (
	// maxSocketDir leaves room for the socket's name in the 107 bytes that Linux allows.
	maxSocketDir = 90
	// restartPause is the least time between two starts.
	restartPause = time.Second
)

// database is the supervisor's hold on the instance, whatever its role.
type database struct {
	postgres.Instance
	connection
	configuration
	upkept

	dir      nodedir.Dir
	spec     model.Node
	started  fencing.Instant
	starts   starts
	commands ownersCommands
	// missing says why the programs cannot be found. A server that runs needs none of them.
	missing error
	// trouble is what went wrong as it was released.
	trouble error

	followers []model.MemberName
	// unwaiting is a file that keeps a primary's commits from waiting for its standby.
	unwaiting string
}

func (d *database) logFile() string { return filepath.Join(d.dir.StateDir(), logs.PostgresFile) }

// locate finds the programs and directories of a node.
func (d *database) locate(dir nodedir.Dir, spec model.Node) error {
	if d.spec == spec && d.missing == nil {
		return nil
	}
	if dir.Path == spec.DataDir || strings.HasPrefix(dir.Path, spec.DataDir+"/") {
		return fmt.Errorf("the node's directory %s is inside data_dir, where a clone would copy its state; move it", dir.Path)
	}
	sockets := filepath.Join(dir.Path, "run")
	if len(sockets) > maxSocketDir {
		sockets = fmt.Sprintf("/tmp/failoverd-%d-%.6x", os.Geteuid(), sha256.Sum256([]byte(dir.Path)))
	}
	if err := os.MkdirAll(sockets, 0o700); err != nil {
		return err
	}
	if info, err := os.Lstat(sockets); err != nil {
		return err
	} else if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s, where PostgreSQL's socket goes, is not a directory of the agent's user", sockets)
	}
	d.dir, d.spec, d.checked = dir, spec, nil
	d.Instance = postgres.Instance{DataDir: spec.DataDir, SocketDir: sockets, Address: spec.Postgres}
	d.BinDir, d.missing = postgres.FindBinDir(spec.BinDir)
	d.starts.load(dir)
	return nil
}

// resting returns an error that says why PostgreSQL stopped, if it was started
// too lately to try again.
func (d *database) resting() error {
	if d.started == 0 || monotonic.Now().Sub(d.started) >= restartPause {
		return nil
	}
	return errors.New("PostgreSQL stopped" + d.complaint())
}

func (d *database) complaint() string {
	if said := d.Complaint(d.logFile()); said != "" {
		return ": " + said
	}
	return "; see " + d.logFile()
}

// prepare readies a stopped instance for a start. Nothing of it may run.
func (d *database) prepare(ctx context.Context, a model.Assignment) error {
	if err := d.resting(); err != nil {
		return err
	}
	d.written = nil
	if err := d.chooseConfiguration(ctx, a); err != nil {
		return err
	}
	if _, err := d.configure(ctx, a); err != nil {
		d.starts.refused = err.Error()
		return err
	}
	return errors.Join(d.MakePrivate(), d.DropStaleLocks(d.written["unix_socket_directories"], d.Address.Port()))
}

func (d *database) start(ctx context.Context, client *guard.Client, grant guard.Grant, more ...string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	d.started, d.configured, d.upkept, d.trouble, d.unwaiting = monotonic.Now(), 0, upkept{}, nil, ""
	limits, err := d.running().LimitArgs(ctx)
	if err != nil {
		return err
	}
	d.starts.attempt, d.raised = &startAttempt{layers: d.layers, touched: d.Touched()}, len(limits) > 0
	return client.Start(ctx, guard.Spec{
		Program: d.Program(), Args: slices.Concat(d.running().Args(), limits, d.commandArgs(), more), Env: d.environment(),
		DataDir: d.DataDir, LogFile: d.logFile(), Latch: d.Latch(), Grant: grant,
	})
}
