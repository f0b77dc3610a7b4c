package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/guard"
	"github.com/failoverd/failoverd/internal/nodedir"
	"github.com/failoverd/failoverd/internal/postgres"
)

const (
	// maxSocketDir leaves room for the socket's name in the 107 bytes that Linux allows.
	maxSocketDir = 90
	// restartPause is the least time between two starts.
	restartPause = time.Second
	upkeepEvery  = 5 * time.Second
)

// database is the supervisor's hold on the instance, whatever its role.
type database struct {
	postgres.Instance
	dir     nodedir.Dir
	spec    config.Node
	session *postgres.Session
	started fencing.Instant
	// missing says why the programs cannot be found. A server that runs needs none of them.
	missing error
	// trouble is what went wrong as it was released.
	trouble error

	// configured is the version of the assignment that the running server has read.
	configured uint64
	// configuredIn is its epoch. A node that promotes itself takes a new one with no new version.
	configuredIn fencing.Epoch
	keptAt       fencing.Instant
	// checked are the parameters of which rejected is known.
	checked           map[string]string
	rejected          []string
	badLines, pending []string
	slots             []api.Slot
	followers         []config.MemberName
	// unwaiting is a file that keeps a primary's commits from waiting for its standby.
	unwaiting string
	tls       clientTLS
}

func (d *database) logFile() string { return filepath.Join(d.dir.StateDir(), "postgres.log") }

// locate finds the programs and directories of a node.
func (d *database) locate(dir nodedir.Dir, spec config.Node) error {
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
	return nil
}

// check learns which of the assignment's parameters PostgreSQL rejects.
func (d *database) check(ctx context.Context, a api.Assignment) error {
	if d.checked != nil && maps.Equal(d.checked, a.Database.Parameters) {
		return nil
	}
	rejected, err := d.RejectedParameters(ctx, a.Database.Parameters)
	if err != nil {
		return err
	}
	d.checked, d.rejected = map[string]string{}, rejected
	maps.Copy(d.checked, a.Database.Parameters)
	return nil
}

// configure writes the files that the assignment calls for, and reports whether any changed.
func (d *database) configure(ctx context.Context, a api.Assignment) (bool, error) {
	if err := d.check(ctx, a); err != nil {
		return false, err
	}
	return d.Configure(d.settings(a))
}

// upkeep brings a running server's configuration up to date, and now and then
// does what else is given.
func (d *database) upkeep(ctx context.Context, a api.Assignment, more func(context.Context) error) error {
	stale := d.configured != a.Version || d.configuredIn != a.Epoch
	if !stale && guard.Now().Sub(d.keptAt) < upkeepEvery {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	// The owner may have edited its access files, or brought its certificate.
	if stale || a.Custody.Adopted != 0 || a.Passwords() {
		changed, err := d.configure(ctx, a)
		if err == nil && (stale || changed) {
			err = d.session.Reload(ctx)
		}
		if err != nil {
			return err
		}
	}
	for node, layout := range a.Custody.Layouts {
		if layout.Slot != "" && a.Holder == d.dir.Identity.Name && !a.Custody.Released {
			if err := d.session.DropReplacedSlot(ctx, layout.Slot, node); err != nil {
				return err
			}
		}
	}
	if more != nil {
		if err := more(ctx); err != nil {
			return err
		}
	}
	if err := d.keepOwners(ctx, a); err != nil {
		return err
	}
	pending, err := d.session.PendingRestart(ctx)
	if err != nil {
		return err
	}
	slots, err := d.session.ForeignSlots(ctx)
	if err != nil {
		return err
	}
	d.slots = nil
	for _, slot := range slots {
		d.slots = append(d.slots, api.Slot(slot))
	}
	d.configuredIn = a.Epoch
	d.configured, d.keptAt, d.pending, d.badLines = a.Version, guard.Now(), pending, d.AccessTrouble()
	return nil
}

func (d *database) warning() string {
	var warnings []string
	if err := cmp.Or(d.missing, d.trouble); err != nil {
		warnings = append(warnings, err.Error())
	}
	warnings = append(warnings, d.tls.warnings()...)
	if d.unwaiting != "" {
		warnings = append(warnings, "commits wait for no standby until synchronous_commit is taken out of "+d.unwaiting)
	}
	for _, list := range []struct {
		what  string
		items []string
	}{
		{"PostgreSQL rejects these parameters, so they are left out", d.rejected},
		{"PostgreSQL rejects these access rules, so the last good ones stay in force", d.badLines},
		{"these parameters wait for drctl restart", d.pending},
	} {
		if len(list.items) > 0 {
			warnings = append(warnings, list.what+": "+strings.Join(list.items, ", "))
		}
	}
	return strings.Join(warnings, "; ")
}

// resting returns an error that says why PostgreSQL stopped, if it was started
// too lately to try again.
func (d *database) resting() error {
	if d.started == 0 || guard.Now().Sub(d.started) >= restartPause {
		return nil
	}
	return errors.New("PostgreSQL stopped" + d.complaint())
}

func (d *database) complaint() string {
	if said := postgres.LastComplaint(d.logFile()); said != "" {
		return ": " + said
	}
	return "; see " + d.logFile()
}

func (d *database) start(ctx context.Context, client *guard.Client, grant guard.Grant) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	d.started, d.configured, d.pending, d.trouble, d.unwaiting = guard.Now(), 0, nil, nil, ""
	limits, err := d.LimitArgs(ctx)
	if err != nil {
		return err
	}
	return client.Start(ctx, guard.Spec{
		Program: d.Program(), Args: append(d.Args(), limits...), Env: d.environment(),
		DataDir: d.DataDir, LogFile: d.logFile(), Latch: d.Latch(), Grant: grant,
	})
}

// observe asks the server where it stands. The session stays open, so that the
// agent keeps its place when clients have taken every other.
func (d *database) observe(ctx context.Context) (postgres.Observation, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if d.session != nil && d.session.Broken() {
		d.disconnect()
	}
	if d.session == nil {
		session, err := d.Connect(ctx)
		if err != nil {
			return postgres.Observation{}, err
		}
		d.session = session
	}
	return d.session.Observe(ctx)
}

func (d *database) disconnect() {
	if d.session != nil {
		d.session.Close()
		d.session = nil
	}
}

// repoint updates the configuration of a server that takes no connections.
func (d *database) repoint(ctx context.Context, a api.Assignment, postmaster int) error {
	changed, err := d.configure(ctx, a)
	if err != nil || !changed || postmaster <= 1 {
		return err
	}
	return syscall.Kill(postmaster, syscall.SIGHUP)
}
