package commands

import (
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

func (e *edit) putPerson(person model.Credential, message string) {
	e.Credentials.People, e.Credentials.Version = with(e.Credentials.People, person.Name, person), e.Index
	e.record("credentials", "", message)
}

// RecordCredential gives a free or revoked name a key, or renews the key that it has.
type RecordCredential model.CredentialRequest

func (c RecordCredential) apply(e *edit) error {
	next, verb := c.Credential, "issued"
	old, known := e.Credentials.Person(next.Name)
	switch {
	case known && (c.Renewal || old.Key == next.Key):
		err := e.Credentials.Check(model.Identity{Role: next.Role, Name: next.Name}, next.Key)
		if err != nil || old.Expires.Equal(next.Expires) {
			return err
		}
		verb = "renewed"
	case known && old.Revoked.IsZero():
		return conflict("%s has credentials already; to replace them, first run: drctl credentials revoke %[1]s", next.Name)
	}
	next.Revoked = time.Time{}
	e.putPerson(next, fmt.Sprintf("the %s credentials of %s were %s, and expire at %s",
		next.Role, next.Name, verb, next.Expires.UTC().Format(time.RFC3339)))
	return nil
}

// RevokeCredential shuts out every certificate that a name has had.
type RevokeCredential struct {
	Name model.MemberName `json:"name"`
}

func (c RevokeCredential) apply(e *edit) error {
	person, known := e.Credentials.Person(c.Name)
	if !known {
		return model.Errorf(model.CodeNotFound, "there are no credentials named %q; see: drctl credentials list", c.Name)
	}
	if person.Revoked.IsZero() {
		person.Revoked = e.at
		e.putPerson(person, fmt.Sprintf("the %s credentials of %s were revoked", person.Role, person.Name))
	}
	return nil
}

// CertificateAlerts says which certificates need somebody's attention now.
type CertificateAlerts struct {
	Alerts []state.Alert `json:"alerts"`
}

func (c CertificateAlerts) apply(e *edit) error {
	for _, alert := range c.Alerts {
		if !slices.Contains(e.Credentials.Alerts, alert) {
			e.record("alert", "", alert.Message)
		}
	}
	for _, old := range e.Credentials.Alerts {
		if !slices.ContainsFunc(c.Alerts, func(alert state.Alert) bool { return alert.Key == old.Key }) {
			e.record("alert-ended", "", old.Key)
		}
	}
	e.Credentials.Alerts = c.Alerts
	return nil
}
