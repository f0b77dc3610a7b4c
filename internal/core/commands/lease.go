package commands

import (
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// ChangeTerms offers the holder new terms. The old ones stay in use, and so in
// any proof, until [SettleTerms].
type ChangeTerms struct {
	Service model.ServiceName `json:"service"`
	Epoch   fencing.Epoch     `json:"epoch"`
	Terms   fencing.Terms     `json:"terms"`
}

func (c ChangeTerms) apply(e *edit) error {
	service, err := e.service(c.Service, c.Epoch)
	switch {
	case err != nil:
		return err
	case service.IsRevoked():
		// The holder could learn terms that the proof does not cover.
		return conflict("epoch %d of %s is revoked, so its terms cannot change", c.Epoch, c.Service)
	case c.Terms.Version != service.LatestTerms().Version+1:
		return conflict("the terms of %s have changed meanwhile", c.Service)
	}
	service.Terms = append(slices.Clip(service.Terms), c.Terms)
	e.put(c.Service, service)
	return nil
}

// SettleTerms drops the terms before Version. The holder has saved that
// version, and its guard no longer runs on a lease from an earlier one.
type SettleTerms struct {
	Service model.ServiceName    `json:"service"`
	Epoch   fencing.Epoch        `json:"epoch"`
	Version fencing.TermsVersion `json:"version"`
	// Stamp is that of the holder's report.
	Stamp time.Time `json:"stamp,omitzero"`
}

func (c SettleTerms) apply(e *edit) error {
	service, err := e.service(c.Service, c.Epoch)
	at := slices.IndexFunc(service.Terms, func(t fencing.Terms) bool { return t.Version == c.Version })
	if err != nil || at <= 0 {
		return err
	}
	if service.Suspended() {
		service.Unleased = c.Stamp
	}
	service.Terms = service.Terms[at:]
	e.put(c.Service, service)
	message := fmt.Sprintf("%s needs no lease: there is nothing to fail over to", service.Holder)
	if terms := service.Terms[0]; terms.Leased() {
		message = fmt.Sprintf("%s holds a lease of %s; standbys: %s", service.Holder, terms.Lease, state.List(terms.Standbys))
	} else if terms.Suspended {
		message = fmt.Sprintf("the lease of %s is suspended: its PostgreSQL runs on while its agent is stopped", service.Holder)
	}
	e.record("terms", c.Service, message)
	return nil
}

// Revoke ends the epoch that a run leaves. From here on, grantors may be told.
type Revoke struct {
	Run model.RunID `json:"run"`
}

func (c Revoke) apply(e *edit) error {
	run, service, err := e.runService(c.Run)
	if err != nil || service.IsRevoked() {
		return err
	}
	if run.Intent.Automatic && (e.Paused || service.Paused) {
		return conflict("automation is paused for %s", run.Service)
	}
	// A fallback may have been committed since the run began. From here on none can be.
	if e.mustBeLossless(*run) && !service.Sync.Lossless {
		return conflict("no standby of %s is known to have every commit", run.Service)
	}
	service.Revoked = service.Epoch
	e.put(run.Service, service)
	e.record("revoke", run.Service, fmt.Sprintf("epoch %d is revoked", service.Epoch))
	return nil
}

// Fence records the proof that a revoked epoch's holder takes no more writes.
type Fence struct {
	Service model.ServiceName `json:"service"`
	Proof   fencing.Proof     `json:"proof"`
}

func (c Fence) apply(e *edit) error {
	service, err := e.service(c.Service, c.Proof.Epoch)
	switch {
	case err != nil || service.Proof != nil:
		return err
	case !service.IsRevoked():
		return conflict("epoch %d of %s is not revoked", service.Epoch, c.Service)
	case service.Holder != "" && !c.Proof.Holds(service.Terms):
		return conflict("confirmations from %s do not prove that %s has stopped", state.List(c.Proof.Confirmed), service.Holder)
	}
	if c.Proof.Assumed && !c.Proof.Surrendered {
		if err := e.takeWord(c.Service, service); err != nil {
			return err
		}
	}
	service.Proof = &c.Proof
	e.set(c.Service, service)
	e.record("fence", c.Service, service.Fenced())
	return nil
}

// SuspendLease offers the holder suspended terms. It has its own name in the log, so that a server of an
// earlier release stops at it, and does not pass the terms on as ones under which PostgreSQL may start.
type SuspendLease ChangeTerms

func (c SuspendLease) apply(e *edit) error {
	switch {
	case !c.Terms.Suspended || c.Terms.Leased():
		return invalid("these terms do not suspend the lease of %s", c.Service)
	case !e.Paused && !e.Service(c.Service).Paused:
		return conflict("the lease of %s can be suspended only during a pause", c.Service)
	case e.IsLeaving(c.Service):
		// A word that was given before the suspension must not stand in for it.
		return conflict("the lease of %s cannot be suspended while a run is under way", c.Service)
	}
	return ChangeTerms(c).apply(e)
}

// takeWord refuses a proof that rests on a word which nobody gave, and otherwise records who did.
func (e *edit) takeWord(name model.ServiceName, service state.Service) error {
	run, given := e.VouchingRun(name)
	if !given {
		return conflict("nobody has given their word that %s takes no more writes", service.Holder)
	}
	e.record("fence", name, fmt.Sprintf("%s gave their word, with --assume-fenced, that %s takes no more writes", run.By, service.Holder))
	return nil
}
