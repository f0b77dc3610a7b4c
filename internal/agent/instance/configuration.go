package instance

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
)

// overrideShown is how long status names an override after it was undone.
const overrideShown = 5 * time.Minute

// configuration is what the reconciler knows of the instance's settings.
type configuration struct {
	// configured is the version of the assignment that the running server has read.
	configured uint64
	// configuredIn is its epoch. A node that promotes itself takes a new one with no new version.
	configuredIn fencing.Epoch
	// checked are the parameters of which rejected is known.
	checked  map[string]string
	rejected []postgres.Rejection

	// layers are what people had set, written what failoverd had, and stamp the files' state, when they were last put in order.
	layers  postgres.Layers
	written map[string]string
	stamp   string
	// undone are the overrides that were found lately, and when.
	undone      map[model.Override]fencing.Instant
	unreclaimed error
}

// check learns which of the assignment's parameters PostgreSQL rejects.
func (d *Database) check(ctx context.Context, a model.Assignment) error {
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

// acceptable returns the assignment's parameters. One that PostgreSQL rejects keeps the value that it had.
func (d *Database) acceptable(a model.Assignment) map[string]string {
	parameters := maps.Clone(a.Database.Parameters)
	for _, rejection := range d.rejected {
		name := rejection.Name
		if good, had := d.starts.Good.Parameters[name]; had && good != parameters[name] {
			parameters[name] = good
		} else {
			delete(parameters, name)
		}
	}
	return parameters
}

// configure writes the files that the assignment calls for, undoes what overrides them, and reports whether any changed.
func (d *Database) configure(ctx context.Context, a model.Assignment) (changed bool, err error) {
	if err := d.check(ctx, a); err != nil {
		return false, err
	}
	instance, settings := d.running(), d.settings(a)
	if found, file := d.OwnSettings(); d.written != nil {
		for _, name := range postgres.Changed(d.written, found) {
			d.noteUndone(model.Override{Setting: name, File: file})
		}
	}
	changed, err = instance.Configure(settings)
	undone, reclaimErr := instance.Reclaim(settings)
	for _, override := range undone {
		d.noteUndone(override)
	}
	d.written, _ = d.OwnSettings()
	// A file that cannot be read shows when the configuration is tried.
	d.layers, _ = d.ReadLayers(d.acceptable(a))
	d.stamp = d.FileStamp()
	// What cannot be undone must not keep the database from starting.
	d.unreclaimed = reclaimErr
	return changed || len(undone) > 0, err
}

func (d *Database) noteUndone(override model.Override) {
	if d.undone == nil {
		d.undone = map[model.Override]fencing.Instant{}
	}
	d.undone[override] = monotonic.Now()
	d.sync.Undone = d.sync.Undone || strings.HasPrefix(override.Setting, "synchronous_")
}

// SyncOverrides returns the settings of others that keep commits from waiting.
func (d *Database) SyncOverrides() *reconcile.SyncOverrides { return &d.sync }

// overrides lists those that were undone lately.
func (c *configuration) overrides() []model.Override {
	maps.DeleteFunc(c.undone, func(_ model.Override, at fencing.Instant) bool { return monotonic.Now().Sub(at) > overrideShown })
	return slices.SortedFunc(maps.Keys(c.undone), func(a, b model.Override) int {
		return strings.Compare(a.Setting+" "+a.File, b.Setting+" "+b.File)
	})
}

// reconfigure brings a running server's configuration up to date.
func (d *Database) reconfigure(ctx context.Context, p reconcile.Pass) error {
	// It may not have read what an earlier agent wrote. One that has given no session may be too young for a signal.
	unread := d.session != nil && (d.configured != p.Version || d.configuredIn != p.Epoch)
	changed, err := d.configure(ctx, p.Assignment)
	if postmaster := p.Guarded.PostmasterPID; (changed || unread && err == nil) && postmaster > 1 {
		err = errors.Join(err, syscall.Kill(postmaster, syscall.SIGHUP))
	}
	if d.configured = 0; err == nil && d.session != nil {
		d.configured, d.configuredIn = p.Version, p.Epoch
	}
	return err
}

// UndoOverrides comes before any query, since what somebody has just set may keep the next session waiting.
func (d *Database) UndoOverrides(ctx context.Context, p reconcile.Pass) {
	if d.session != nil && d.stamp != d.FileStamp() {
		// The maintenance follows as after any change, and reports a failure.
		_, d.version = d.reconfigure(ctx, p), 0
	}
}

// Repoint takes the place of the maintenance for a server that the agent cannot query.
func (d *Database) Repoint(ctx context.Context, p reconcile.Pass) error {
	if d.version == p.Version && d.stamp == d.FileStamp() {
		return nil
	}
	if err := d.reconfigure(ctx, p); err != nil {
		return err
	}
	d.version, d.due = p.Version, 0
	return nil
}
