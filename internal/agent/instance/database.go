// Package instance looks after a node's real PostgreSQL for the reconciler: its configuration
// files, session, slots and warnings, and its adoption and release.
package instance

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/failoverd/failoverd/internal/agent/archiver"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/logs"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// maxSocketDir leaves room for the socket's name in the 107 bytes that Linux allows.
const maxSocketDir = 90

// World is what a database needs of its agent.
type World struct {
	Dir      nodedir.Dir
	Log      *slog.Logger
	Guard    *guard.Client
	Archiver *archiver.Archiver
	// Wake has the reconciler look again at once.
	Wake watch.Signal
	// InspectPeer returns a fresh report of another node, or an empty one.
	InspectPeer func(context.Context, model.Assignment, model.MemberName) model.Report
}

// Database is the real [reconcile.Instance], whatever its role.
type Database struct {
	World
	postgres.Instance
	// Restorable is what a cold node could restore. Any goroutine may set it.
	Restorable watch.Value[Restorable]

	connection
	configuration
	maintenance
	spec      model.Node
	starts    starts
	commands  ownersCommands
	catchUp   catchUp
	ownership ownership
	sync      reconcile.SyncOverrides
	// missing says why the programs cannot be found. A server that runs needs none of them.
	missing error
	// trouble is what went wrong as it was released.
	trouble   error
	followers []model.MemberName
}

func (d *Database) name() model.MemberName { return d.Dir.Identity.Name }

// LogFile is where a node's PostgreSQL logs.
func LogFile(dir nodedir.Dir) string { return filepath.Join(dir.StateDir(), logs.PostgresFile) }

// Locate finds the programs and directories of a node.
func (d *Database) Locate(spec model.Node) error {
	dir := d.Dir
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
	d.spec, d.checked = spec, nil
	d.Instance = postgres.Instance{DataDir: spec.DataDir, SocketDir: sockets, Address: spec.Postgres}
	d.BinDir, d.missing = pgbin.FindBinDir(spec.BinDir)
	d.starts.load(dir)
	return nil
}

// LastWords ends a sentence with what the log last complained of.
func (d *Database) LastWords() string {
	if said := d.Complaint(LogFile(d.Dir)); said != "" {
		return ": " + said
	}
	return "; see " + LogFile(d.Dir)
}

// Prepare readies a stopped instance for a start. Nothing of it may run.
func (d *Database) Prepare(ctx context.Context, a model.Assignment) error {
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

// Start runs the postmaster under a guard.
func (d *Database) Start(ctx context.Context, grant guard.Grant, withoutCommands bool) error {
	d.configured, d.maintenance, d.trouble, d.sync.File = 0, maintenance{}, nil, ""
	limits, err := d.running().LimitArgs(ctx)
	if err != nil {
		return err
	}
	d.starts.attempt, d.raised = &startAttempt{layers: d.layers, touched: d.Touched()}, len(limits) > 0
	args := slices.Concat(d.running().Args(), limits)
	if d.commandsFailed() || withoutCommands {
		args = append(args, commandsOff...)
	}
	return d.Guard.Start(ctx, guard.Spec{
		Program: d.Program(), Args: args, Env: d.environment(), DataDir: d.DataDir, LogFile: LogFile(d.Dir), Latch: d.Latch(), Grant: grant,
	})
}

// Interrupt asks the postmaster for a clean stop.
func (d *Database) Interrupt(postmaster int) error {
	if err := syscall.Kill(postmaster, syscall.SIGINT); !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return nil
}

// Work is [guard.Work].
func (d *Database) Work(postmaster int) uint64 { return guard.Work(postmaster) }

// Checkpoint may be called from any goroutine, so it takes the instance as it was last described.
func (d *Database) Checkpoint(ctx context.Context) error {
	return d.Archiver.Node.Get().Checkpoint(ctx)
}

// Describe adds its warnings to the findings of a pass, and passes those on to the archiver.
func (d *Database) Describe(p reconcile.Pass) {
	p.Found.Warning, p.Found.Pending, p.Found.Slots = d.warning(), d.pending, d.slots
	p.Found.Served, p.Found.Overrides, p.Found.FellBack = d.tls.served, d.overrides(), d.fellBack()
	if p.Guarded != nil {
		p.Found.Unstartable, p.Found.Raised = d.unstartable, d.raised
	}
	d.tellArchiver(p)
}

// tellArchiver passes on how far the node's log is whole.
func (d *Database) tellArchiver(p reconcile.Pass) {
	seen := archiver.Node{Instance: d.Instance, Archiving: p.Archiving, SystemID: p.SystemID, Lineage: p.Lineage}
	switch p.Found.Phase {
	case model.PhasePrimary:
		seen.Primary, seen.End = true, p.Found.Position
	case model.PhaseStandby:
		// A switch is replayed before the rest of its segment has arrived, so only a
		// record of the next segment shows that.
		seen.End = wal.Position{Timeline: p.Found.Position.Timeline, LSN: max(p.Found.Replayed, 1) - 1}
	default:
	}
	d.Archiver.Node.Set(seen)
}
