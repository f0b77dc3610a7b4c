package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Credentials is what the cluster remembers of certificates. None of it is secret.
type Credentials struct {
	// People has the one key that counts for each name. An entry is never
	// removed, so an earlier key never counts again.
	People map[model.MemberName]model.Credential `json:"people,omitempty"`
	// Version is the index at which People last changed.
	Version uint64  `json:"version,omitempty"`
	Alerts  []Alert `json:"alerts,omitempty"`
}

// initial are the people whom drctl init makes without telling the cluster.
var initial = map[model.MemberName]model.Credential{
	"operator": {Name: "operator", Role: model.RoleOperator},
	"viewer":   {Name: "viewer", Role: model.RoleViewer},
}

// Person returns the credential of a name.
func (c Credentials) Person(name model.MemberName) (model.Credential, bool) {
	person, known := c.People[name]
	if !known {
		person, known = initial[name]
	}
	return person, known
}

// All lists every credential by name.
func (c Credentials) All() []model.Credential {
	all := maps.Clone(initial)
	maps.Copy(all, c.People)
	return slices.SortedFunc(maps.Values(all), func(a, b model.Credential) int { return cmp.Compare(a.Name, b.Name) })
}

// Check says why an operator or a viewer with a key is not let in.
func (c Credentials) Check(who model.Identity, key model.KeyID) error {
	switch person, known := c.Person(who.Name); {
	case !known:
		return model.Errorf(model.CodeForbidden, "the cluster has no record of the credentials of %s; ask an admin for new ones", who.Name)
	case person.Role != who.Role || (person.Key != "" && person.Key != key):
		return model.Errorf(model.CodeForbidden, "these credentials of %s are revoked, and others have taken their place", who.Name)
	case !person.Revoked.IsZero():
		return model.Errorf(model.CodeForbidden, "the credentials of %s were revoked at %s", who.Name, person.Revoked.UTC().Format(time.RFC3339))
	}
	return nil
}

func (e *edit) putPerson(person model.Credential, message string) {
	people := map[model.MemberName]model.Credential{}
	maps.Copy(people, e.Credentials.People)
	people[person.Name] = person
	e.Credentials.People, e.Credentials.Version = people, e.Index
	e.record("credentials", "", message)
}

// RecordCredential gives a free or revoked name a key, or renews the key that it has.
type RecordCredential model.CredentialRequest

func (c RecordCredential) apply(e *edit) error {
	next, verb := c.Credential, "issued"
	old, known := e.Credentials.Person(next.Name)
	switch {
	case known && (c.Renewal || old.Key == next.Key):
		if err := e.Credentials.Check(model.Identity{Role: next.Role, Name: next.Name}, next.Key); err != nil || old.Expires.Equal(next.Expires) {
			return err
		}
		verb = "renewed"
	case known && old.Revoked.IsZero():
		return model.Errorf(model.CodeConflict, "%s has credentials already; to replace them, first run: drctl credentials revoke %[1]s",
			next.Name)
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
	Alerts []Alert `json:"alerts"`
}

func (c CertificateAlerts) apply(e *edit) error {
	for _, alert := range c.Alerts {
		if !slices.Contains(e.Credentials.Alerts, alert) {
			e.record("alert", "", alert.Message)
		}
	}
	for _, old := range e.Credentials.Alerts {
		if !slices.ContainsFunc(c.Alerts, func(alert Alert) bool { return alert.Key == old.Key }) {
			e.record("alert-ended", "", old.Key)
		}
	}
	e.Credentials.Alerts = c.Alerts
	return nil
}

// Expiring returns an alert for each person, and for the authority, whose end is near.
func (c Credentials) Expiring(authority, now time.Time) (alerts []Alert) {
	if authority.Sub(now) < model.AuthorityNotice {
		alerts = append(alerts, Alert{Key: "certificate of the authority", Message: fmt.Sprintf("the cluster's authority is valid until %s; "+
			"run drctl init again, copy the new files to every directory, and restart one member at a time", authority.UTC().Format(time.RFC3339))})
	}
	for _, person := range c.All() {
		if person.Revoked.IsZero() && !person.Expires.IsZero() && person.Expires.Sub(now) < model.PersonNotice {
			alerts = append(alerts,
				Alert{Key: "credentials of " + string(person.Name), Message: fmt.Sprintf("the credentials of %s are valid until %s; "+
					"renew or revoke them with drctl credentials", person.Name, person.Expires.UTC().Format(time.RFC3339))})
		}
	}
	return alerts
}
