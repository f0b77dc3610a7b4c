package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/adopt"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const ownershipFormat = 1

// ownership is what the reconciler remembers while its database changes hands.
type ownership struct {
	// ready is closed once PostgreSQL has been made ready to stop for the change in epoch.
	ready chan struct{}
	epoch fencing.Epoch
	// released tells that change's direction.
	released bool
}

// ownershipRecord is what only this node may know, since it can hold passwords.
type ownershipRecord struct {
	// Adopted is the epoch of the adoption that the next four are about.
	Adopted     fencing.Epoch     `json:"adopted,omitempty"`
	Displaced   map[string]string `json:"displaced,omitempty"`
	Environment []string          `json:"environment,omitempty"`
	Taken       bool              `json:"taken,omitempty"`
	Failure     string            `json:"failure,omitempty"`
	// Password is the one that a released primary gives its standbys.
	Password string `json:"password,omitempty"`
	// Released is the last epoch in which the node was handed back.
	Released fencing.Epoch `json:"released,omitempty"`
}

func ownershipFile(dir nodedir.Dir) string { return filepath.Join(dir.StateDir(), "custody.json") }

func loadOwnership(dir nodedir.Dir, a model.Assignment) (ownershipRecord, error) {
	record, _, err := durable.Load[ownershipRecord](ownershipFile(dir), ownershipFormat)
	if record.Adopted != a.Ownership.Adopted {
		record = ownershipRecord{Adopted: a.Ownership.Adopted}
	}
	return record, err
}

func (d *Database) saveOwnership(record ownershipRecord) error {
	return durable.Save(ownershipFile(d.Dir), ownershipFormat, record)
}

// ownersEnvironment is what an adopted server had in its environment.
func (d *Database) ownersEnvironment() []string {
	record, _, _ := durable.Load[ownershipRecord](ownershipFile(d.Dir), ownershipFormat)
	return record.Environment
}

// environment is the postmaster's: the agent's own, under the owner's.
func (d *Database) environment() []string {
	return (&exec.Cmd{Env: append(pgbin.Environment(), d.ownersEnvironment()...)}).Environ()
}

func (d *Database) adoptable(a model.Assignment) adopt.Node {
	node := adopt.Node{
		Instance: d.Instance, Settings: d.settings(a), Layout: a.Ownership.Layouts[d.name()],
		Waits: a.Database.Durability.Waits(), AgentLog: LogFile(d.Dir), Environment: d.ownersEnvironment(),
	}
	if a.Archiving != nil {
		for _, name := range a.Archiving.Spec.Backup.Repositories {
			node.Slots = append(node.Slots, admin.ArchiveSlot(name))
		}
	}
	return node
}

// HandleOwnership handles a database that is not, or not yet, the agent's to run.
func (d *Database) HandleOwnership(ctx context.Context, r *reconcile.Reconciler, p reconcile.Pass) (handled bool, err error) {
	d.ConfigFile, d.User = p.Ownership.Layouts[d.name()].ConfigFile, ""
	if p.Ownership.Adopted != 0 {
		d.User = model.AgentRole
	}
	if err := d.keepPasswordFile(p.Assignment); err != nil {
		d.trouble = fmt.Errorf("it cannot log in to a primary: %w", err)
	}
	_, adopted := p.Ownership.Layouts[d.name()]
	switch pending := slices.Contains(p.Ownership.Pending, d.name()); {
	case p.Ownership.Released && pending:
		return d.release(ctx, r, p)
	case p.Ownership.Released:
		return true, d.unmanaged(r, p)
	case p.Guarded != nil:
		return false, nil
	case pending:
		return d.take(ctx, r, p)
	case p.Restored && p.Ownership.Adopted != 0 && r.Lease.Holds(p.Assignment):
		err := d.admitToRestored(ctx, r, p)
		return err != nil, err
	case p.Epoch == 0:
		if empty, err := d.Empty(); err != nil || empty {
			return false, nil //nolint:nilerr // The usual look at the directory reports it.
		}
		return true, p.Is(model.PhaseUnmanaged, "%s already holds a database; to take it over: drctl adopt %s", d.DataDir, p.Service)
	case p.Holder != d.name() && !adopted && !d.Configured() && postgres.Postmaster(d.DataDir) != 0:
		return true, p.Is(model.PhaseUnmanaged,
			"somebody else runs PostgreSQL in %s; stop it, or release and adopt %s", d.DataDir, p.Service)
	}
	return false, nil
}

// unmanaged reports no system identifier, which would have the servers give the epoch back.
func (d *Database) unmanaged(r *reconcile.Reconciler, p reconcile.Pass) error {
	r.Lease.SetFit(0)
	d.Disconnect()
	d.configuration, d.maintenance, d.sync = configuration{}, maintenance{}, reconcile.SyncOverrides{}
	d.starts.forget()
	detail := "PostgreSQL runs"
	if postgres.Postmaster(d.DataDir) == 0 {
		detail = model.UnmanagedStopped
	}
	return p.Is(model.PhaseUnmanaged, "%s", detail)
}

// prepared runs, once and beside the reconciler, what makes a stop short, and
// reports whether that has ended. A failure of it only makes the stop longer.
func (c *ownership) prepared(ctx context.Context, p reconcile.Pass, prepare func(context.Context)) bool {
	if c.ready == nil || c.epoch != p.Epoch || c.released != p.Ownership.Released {
		ready := make(chan struct{})
		*c = ownership{ready, p.Epoch, p.Ownership.Released}
		go func() {
			defer close(ready)
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
			defer cancel()
			prepare(ctx)
		}()
	}
	select {
	case <-c.ready:
		return true
	case <-time.After(50 * time.Millisecond):
		return false
	}
}

// ReleasedPassword is the one that a released primary gives its standbys.
func ReleasedPassword(dir nodedir.Dir, a model.Assignment) (string, error) {
	record, err := loadOwnership(dir, a)
	return record.Password, err
}

// Survey says what stands in the way of an adoption or a release.
// It looks with a database of its own, since the reconciler's is not for other goroutines.
func Survey(ctx context.Context, world World, a model.Assignment) (model.Survey, error) {
	d := &Database{World: world}
	if err := d.Locate(a.Database.Nodes[d.name()]); err != nil || d.missing != nil {
		return model.Survey{}, cmp.Or(err, d.missing)
	}
	if a.Epoch != 0 && !a.Ownership.Released {
		record, err := loadOwnership(d.Dir, a)
		if empty, _ := d.Empty(); err != nil || empty {
			return model.Survey{Empty: empty}, err
		}
		d.ConfigFile = a.Ownership.Layouts[d.name()].ConfigFile
		if err := d.check(ctx, a); err != nil {
			return model.Survey{}, err
		}
		return d.adoptable(a).SurveyRelease(ctx, record.Displaced)
	}
	if d.Guard.Running() {
		return model.Survey{}, errors.New("PostgreSQL still runs under a guard from before")
	}
	a.Holder = d.name() // Who follows whom is not known yet.
	return d.adoptable(a).Survey(ctx), nil
}
