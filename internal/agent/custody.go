package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/adopt"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const custodyFormat = 1

// custody is what the supervisor remembers while its database changes hands.
type custody struct {
	// ready is closed once PostgreSQL has been made ready to stop for the change in epoch.
	ready chan struct{}
	epoch fencing.Epoch
	// released tells that change's direction.
	released bool
}

// custodyRecord is what only this node may know, since it can hold passwords.
type custodyRecord struct {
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

func custodyFile(dir nodedir.Dir) string { return filepath.Join(dir.StateDir(), "custody.json") }

func (n *node) loadCustody(a model.Assignment) (custodyRecord, error) {
	record, _, err := durable.Load[custodyRecord](custodyFile(n.dir), custodyFormat)
	if record.Adopted != a.Ownership.Adopted {
		record = custodyRecord{Adopted: a.Ownership.Adopted}
	}
	return record, err
}

func (n *node) saveCustody(record custodyRecord) error {
	return durable.Save(custodyFile(n.dir), custodyFormat, record)
}

// ownersEnvironment is what an adopted server had in its environment.
func (d *database) ownersEnvironment() []string {
	record, _, _ := durable.Load[custodyRecord](custodyFile(d.dir), custodyFormat)
	return record.Environment
}

// environment is the postmaster's: the agent's own, under the owner's.
func (d *database) environment() []string {
	return (&exec.Cmd{Env: append(postgres.Environment(), d.ownersEnvironment()...)}).Environ()
}

func (d *database) adoptable(a model.Assignment) adopt.Node {
	node := adopt.Node{
		Instance: d.Instance, Settings: d.settings(a), Layout: a.Ownership.Layouts[d.dir.Identity.Name],
		Waits: a.Database.Durability.Waits(), AgentLog: d.logFile(), Environment: d.ownersEnvironment(),
	}
	if a.Archiving != nil {
		for _, name := range a.Archiving.Spec.Backup.Repositories {
			node.Slots = append(node.Slots, postgres.ArchiveSlot(name))
		}
	}
	return node
}

// tendCustody handles a database that is not, or not yet, the agent's to run.
func (s *supervisor) tendCustody(ctx context.Context, p pass) (handled bool, err error) {
	d := &s.database
	d.ConfigFile, d.User = p.Ownership.Layouts[s.name].ConfigFile, ""
	if p.Ownership.Adopted != 0 {
		d.User = model.AgentRole
	}
	if err := d.keepPasswordFile(p.Assignment); err != nil {
		d.trouble = fmt.Errorf("it cannot log in to a primary: %w", err)
	}
	_, adopted := p.Ownership.Layouts[s.name]
	switch pending := slices.Contains(p.Ownership.Pending, s.name); {
	case p.Ownership.Released && pending:
		return s.release(ctx, p)
	case p.Ownership.Released:
		return true, s.unmanaged(p)
	case p.guarded != nil:
		return false, nil
	case pending:
		return s.take(ctx, p)
	case p.Restored && p.Ownership.Adopted != 0 && s.tenure.holds(p.Assignment):
		err := s.admitToRestored(ctx, p)
		return err != nil, err
	case p.Epoch == 0:
		if empty, err := d.Empty(); err != nil || empty {
			return false, nil //nolint:nilerr // The usual look at the directory reports it.
		}
		return true, p.is(model.PhaseUnmanaged, "%s already holds a database; to take it over: drctl adopt %s", d.DataDir, p.Service)
	case p.Holder != s.name && !adopted && !d.Configured() && postgres.Postmaster(d.DataDir) != 0:
		return true, p.is(model.PhaseUnmanaged, "somebody else runs PostgreSQL in %s; stop it, or release and adopt %s", d.DataDir, p.Service)
	}
	return false, nil
}

// unmanaged reports no system identifier, which would have the servers give the epoch back.
func (s *supervisor) unmanaged(p pass) error {
	s.tenure.setFit(0)
	d := &s.database
	d.disconnect()
	d.configuration, d.upkept, d.unwaiting = configuration{}, upkept{}, ""
	d.starts.forget()
	detail := "PostgreSQL runs"
	if postgres.Postmaster(d.DataDir) == 0 {
		detail = model.UnmanagedStopped
	}
	return p.is(model.PhaseUnmanaged, "%s", detail)
}

// prepared runs, once and beside the supervisor, what makes a stop short, and
// reports whether that has ended. A failure of it only makes the stop longer.
func (c *custody) prepared(ctx context.Context, p pass, prepare func(context.Context)) bool {
	if c.ready == nil || c.epoch != p.Epoch || c.released != p.Ownership.Released {
		ready := make(chan struct{})
		*c = custody{ready, p.Epoch, p.Ownership.Released}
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

func (r *reporter) custodyRoutes(mux *http.ServeMux) {
	api.Handle(mux, api.RouteNodeSurvey, r.survey)
	api.Handle(mux, api.RouteVerifier, r.verifier)
	api.Handle(mux, api.RouteNodePassword, func(_ context.Context, request api.Request[api.Empty]) (string, error) {
		a := r.assignments.Get()
		if !a.Ownership.Released || a.Holder != r.name || !slices.Contains(a.Nodes, request.Caller.Name) {
			return "", model.Errorf(model.CodeForbidden, "%s is not the released primary of %s", r.name, request.Caller.Name)
		}
		record, err := r.loadCustody(a)
		return record.Password, err
	})
}

// survey looks with a database of its own, since the supervisor's is not for other goroutines.
func (r *reporter) survey(ctx context.Context, request api.Request[uint64]) (model.Survey, error) {
	a, err := r.assignments.Until(ctx, func(a model.Assignment) bool { return a.Version >= request.Body })
	var d database
	if err = cmp.Or(err, d.locate(r.dir, a.Database.Nodes[r.name])); err != nil || d.missing != nil {
		return model.Survey{}, cmp.Or(err, d.missing)
	}
	if a.Epoch != 0 && !a.Ownership.Released {
		record, err := r.loadCustody(a)
		if empty, _ := d.Empty(); err != nil || empty {
			return model.Survey{Empty: empty}, err
		}
		d.ConfigFile = a.Ownership.Layouts[r.name].ConfigFile
		if err := d.check(ctx, a); err != nil {
			return model.Survey{}, err
		}
		return d.adoptable(a).SurveyRelease(ctx, record.Displaced)
	}
	if r.guard.Running() {
		return model.Survey{}, errors.New("PostgreSQL still runs under a guard from before")
	}
	a.Holder = r.name // Who follows whom is not known yet.
	return d.adoptable(a).Survey(ctx), nil
}
