package httpapi

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
)

// catchUp is how long a follower waits to learn of credentials that it does not know.
const catchUp = 500 * time.Millisecond

// checkCaller turns away an operator or a viewer who is revoked. The leader asks
// again of a forwarded request, so a server that lags lets no change through.
func (a *API) checkCaller(ctx context.Context, who model.Identity, key model.KeyID) error {
	if who.Role != model.RoleOperator && who.Role != model.RoleViewer {
		return nil
	}
	check := func(current *state.State) error { return current.Credentials.Check(who, key) }
	if err := check(a.Store.Get()); err == nil || a.Store.Leading.Load() {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, catchUp)
	defer cancel()
	current, _ := a.Store.Until(ctx, func(current *state.State) bool { return check(current) == nil })
	if _, known := current.Credentials.Person(who.Name); !known && !a.Store.Current() {
		return model.Errorf(model.CodeUnavailable, "%s does not know %s, and has no current state from a leader", a.Store.Self, who.Name)
	}
	return check(current)
}

func (a *API) listCredentials(context.Context, api.Request[api.Empty]) ([]model.Credential, error) {
	return a.Store.Get().Credentials.All(), nil
}

func (a *API) recordCredential(ctx context.Context, r api.Request[model.CredentialRequest]) (model.Credential, error) {
	person := r.Body.Credential
	if err := api.CheckPerson(person.Name, person.Role); err != nil {
		return model.Credential{}, err
	}
	if len(person.Key) != 2*sha256.Size || person.Expires.IsZero() {
		return model.Credential{}, model.Errorf(model.CodeInvalid,
			"a credential needs the SHA-256 of its key and the time at which it expires")
	}
	return a.changePerson(ctx, r.Caller, person.Name, commands.RecordCredential(r.Body))
}

func (a *API) revokeCredential(ctx context.Context, r api.Request[api.Empty]) (model.Credential, error) {
	name := model.MemberName(r.HTTP.PathValue("name"))
	if err := api.CheckPersonName(name); err != nil {
		return model.Credential{}, err
	}
	return a.changePerson(ctx, r.Caller, name, commands.RevokeCredential{Name: name})
}

func (a *API) changePerson(ctx context.Context, by model.Identity, name model.MemberName, change commands.Command) (model.Credential,
	error) {
	after, err := a.Store.Propose(ctx, by.String(), change)
	if err != nil {
		return model.Credential{}, err
	}
	return after.Credentials.People[name], nil
}

// verifier is for the service of the node that asks, and no other.
func (a *API) verifier(_ context.Context, r api.Request[api.Empty]) (admin.Verifier, error) {
	service, _, found := a.Store.Get().Topology.FindNode(r.Caller.Name)
	if !found {
		return "", model.Errorf(model.CodeNotFound, "the topology has no node %s", r.Caller.Name)
	}
	return admin.NewVerifier(a.Dir.Credentials.Password(service))
}
