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
		return model.Errorf(model.CodeForbidden, "the credentials of %s were revoked at %s",
			who.Name, person.Revoked.UTC().Format(time.RFC3339))
	}
	return nil
}

// Expiring returns an alert for each person, and for the authority, whose end is near.
func (c Credentials) Expiring(authority, now time.Time) (alerts []Alert) {
	if authority.Sub(now) < model.AuthorityNotice {
		message := fmt.Sprintf("the cluster's authority is valid until %s; run drctl init again, copy the new files to every directory, "+
			"and restart one member at a time", authority.UTC().Format(time.RFC3339))
		alerts = append(alerts, Alert{Key: "certificate of the authority", Message: message})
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
