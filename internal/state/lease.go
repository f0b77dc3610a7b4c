package state

import (
	"fmt"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/wal"
)

// ChangeTerms offers the holder new terms. The old ones stay in use, and so in
// any proof, until [SettleTerms].
type ChangeTerms struct {
	Service config.ServiceName `json:"service"`
	Epoch   fencing.Epoch      `json:"epoch"`
	Terms   fencing.Terms      `json:"terms"`
}

func (c ChangeTerms) apply(e *edit) error {
	service, err := e.service(c.Service, c.Epoch)
	switch {
	case err != nil:
		return err
	case service.IsRevoked():
		// The holder could learn terms that the proof does not cover.
		return api.Errorf(api.CodeConflict, "epoch %d of %s is revoked, so its terms cannot change", c.Epoch, c.Service)
	case c.Terms.Version != service.LatestTerms().Version+1:
		return api.Errorf(api.CodeConflict, "the terms of %s have changed meanwhile", c.Service)
	}
	service.Terms = append(slices.Clip(service.Terms), c.Terms)
	e.put(c.Service, service)
	return nil
}

// SettleTerms drops the terms before Version. The holder has saved that
// version, and its guard no longer runs on a lease from an earlier one.
type SettleTerms struct {
	Service config.ServiceName   `json:"service"`
	Epoch   fencing.Epoch        `json:"epoch"`
	Version fencing.TermsVersion `json:"version"`
}

func (c SettleTerms) apply(e *edit) error {
	service, err := e.service(c.Service, c.Epoch)
	at := slices.IndexFunc(service.Terms, func(t fencing.Terms) bool { return t.Version == c.Version })
	if err != nil || at <= 0 {
		return err
	}
	service.Terms = service.Terms[at:]
	e.put(c.Service, service)
	message := fmt.Sprintf("%s needs no lease: there is nothing to fail over to", service.Holder)
	if terms := service.Terms[0]; terms.Leased() {
		message = fmt.Sprintf("%s holds a lease of %s; standbys: %s", service.Holder, terms.Lease, List(terms.Standbys))
	}
	e.record("terms", c.Service, message)
	return nil
}

// Revoke ends the epoch that a run leaves. From here on, grantors may be told.
type Revoke struct {
	Run api.RunID `json:"run"`
}

func (c Revoke) apply(e *edit) error {
	run, err := e.running(c.Run)
	if err != nil {
		return err
	}
	service, err := e.service(run.Service, run.Epoch)
	if err != nil || service.IsRevoked() {
		return err
	}
	if run.Intent.Automatic && (e.Paused || service.Paused) {
		return api.Errorf(api.CodeConflict, "automation is paused for %s", run.Service)
	}
	service.Revoked = service.Epoch
	e.put(run.Service, service)
	e.record("revoke", run.Service, fmt.Sprintf("epoch %d is revoked", service.Epoch))
	return nil
}

// Fence records the proof that a revoked epoch's holder takes no more writes.
type Fence struct {
	Service config.ServiceName `json:"service"`
	Proof   fencing.Proof      `json:"proof"`
}

func (c Fence) apply(e *edit) error {
	service, err := e.service(c.Service, c.Proof.Epoch)
	switch {
	case err != nil || service.Proof != nil:
		return err
	case !service.IsRevoked():
		return api.Errorf(api.CodeConflict, "epoch %d of %s is not revoked", service.Epoch, c.Service)
	case service.Holder != "" && !c.Proof.Holds(service.Terms):
		return api.Errorf(api.CodeConflict, "confirmations from %s do not prove that %s has stopped", List(c.Proof.Confirmed), service.Holder)
	}
	service.Proof = &c.Proof
	e.Services[c.Service] = service
	e.record("fence", c.Service, service.Fenced())
	return nil
}

// Fenced says in words what the service's proof rests on.
func (s Service) Fenced() string {
	switch {
	case s.Proof == nil:
		return "not fenced"
	case s.Holder == "":
		return "there is no database to fence"
	case s.Proof.Surrendered:
		return fmt.Sprintf("%s stopped and gave up epoch %d", s.Holder, s.Epoch)
	default:
		return fmt.Sprintf("the lease of %s has ended, as %s confirm", s.Holder, List(s.Proof.Confirmed))
	}
}

// Grant gives the epoch after a fenced one. To the old holder it is a
// rollback; to another node, a promotion onto a timeline that nobody has used.
type Grant struct {
	Service config.ServiceName `json:"service"`
	// Epoch is the fenced one.
	Epoch fencing.Epoch `json:"epoch"`
	To    api.Placement `json:"to"`
	// Run is zero for a rollback.
	Run api.RunID `json:"run,omitempty"`
	// Replayed is how far the promoted node had applied the log after the fence.
	Replayed  wal.Position     `json:"replayed,omitzero"`
	LossBound *config.Duration `json:"loss_bound_seconds,omitempty"`
}

func (c Grant) apply(e *edit) error {
	service, err := e.service(c.Service, c.Epoch)
	if err != nil {
		return err
	}
	if service.Proof == nil {
		return api.Errorf(api.CodeConflict, "epoch %d of %s is not fenced, so no node may have the next", c.Epoch, c.Service)
	}
	spec := e.Topology.Services[c.Service]
	message := fmt.Sprintf("%s has epoch %d", Name(c.To), c.Epoch+1)
	if c.Run == 0 {
		err = c.rollBack(e, service)
		message += ": the failover is rolled back"
	} else {
		err = c.promote(e, &service)
	}
	if err != nil {
		return err
	}
	if spec.Database != nil {
		// Always with a lease, so that a holder that dies at once can be fenced.
		service.Terms = []fencing.Terms{{
			Version: service.LatestTerms().Version + 1, Servers: e.Topology.ServerNames(),
			Standbys: without(service.LatestTerms().Standbys, c.To.Node), Lease: spec.Failover.Lease.Std(),
		}}
	}
	service.Epoch, service.Holder, service.Incarnation = c.Epoch+1, c.To.Node, e.Members[c.To.Node].Incarnation
	service.Proof, service.Writing = nil, spec.Database == nil
	e.put(c.Service, service)
	e.record("grant", c.Service, message)
	return nil
}

func (c Grant) rollBack(e *edit, service Service) error {
	if _, active := e.ActiveRun(c.Service); active || c.To.Node != service.Holder {
		return api.Errorf(api.CodeConflict, "only the old holder of %s may have it back, and only with no run under way", c.Service)
	}
	for i, run := range e.Runs {
		if run.Service == c.Service && run.Epoch == c.Epoch && run.Status == api.RunFailed {
			e.Runs[i].Status = api.RunRolledBack
		}
	}
	return nil
}

func (c Grant) promote(e *edit, service *Service) error {
	run, err := e.running(c.Run)
	if err != nil {
		return err
	}
	spec := e.Topology.Services[c.Service]
	if run.Service != c.Service || run.Epoch != c.Epoch || !slices.Contains(spec.Regions(), c.To.Region) {
		return api.Errorf(api.CodeConflict, "run %d cannot move epoch %d of %s to %s", c.Run, c.Epoch, c.Service, c.To.Region)
	}
	if spec.Database != nil {
		node, ok := spec.Nodes()[c.To.Node]
		if !ok || node.Region != c.To.Region || c.To.Node == service.Holder ||
			(slices.Contains(service.Diverged, c.To.Node) && !run.Intent.Revives(c.To.Node)) || !service.Lineage.Contains(c.Replayed) {
			return api.Errorf(api.CodeConflict, "%s, at %s, is not a standby that can follow on from %s", c.To.Node, c.Replayed, service.Holder)
		}
		service.MaxTimeline++
		service.Lineage = service.Lineage.Branch(c.Replayed.Timeline, service.MaxTimeline)
		service.Diverged = append(without(service.Diverged, c.To.Node), service.Holder)
	}
	service.LastMove = e.at
	run.To, run.Promoted, run.LossBound = c.To, true, c.LossBound
	return nil
}

// List joins names for a sentence.
func List[Name ~string](names []Name) string {
	if len(names) == 0 {
		return "none"
	}
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = string(name)
	}
	return strings.Join(words, ", ")
}

// Name is a placement in words.
func Name(p api.Placement) string {
	if p.Node == "" {
		return string(p.Region)
	}
	return fmt.Sprintf("%s in %s", p.Node, p.Region)
}
