package api

import (
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
)

// The routes for people's credentials.
var (
	RouteCredentials      = Route{"GET", "/v1/credentials", admins}
	RouteRecordCredential = Route{"POST", "/v1/credentials", admins}
	RouteRevokeCredential = Route{"POST", "/v1/credentials/{name}/revoke", admins}
)

// RouteRenew renews the certificate that a member shows, even an expired one. It
// is reached with [NewRenewalPeer], whose connections are good for nothing else.
var RouteRenew = Route{"POST", "/v1/member/renew", slices.Concat(members, proxies)}

// Renewal is a new certificate and its issuer's, in PEM.
type Renewal struct {
	Certificate string `json:"certificate"`
}

// NewRenewalPeer returns a caller of a server's [RouteRenew].
func NewRenewalPeer(creds *pki.Credentials, server Endpoint) *Peer {
	return newPeer(creds.RenewalTLS(model.Identity{Role: model.RoleServer, Name: server.Name}), server, nil)
}

// CheckPerson says why credentials cannot be issued for a name and a role.
func CheckPerson(name model.MemberName, role model.Role) error {
	if err := CheckPersonName(name); err != nil {
		return err
	}
	switch named := model.Role(name); {
	case role != model.RoleOperator && role != model.RoleViewer:
		return model.Errorf(model.CodeInvalid, "the role is %q; expected operator or viewer", role)
	case named != role && slices.Contains(readers, named):
		return model.Errorf(model.CodeInvalid, "the name %s is kept for the role %[1]s; choose another", name)
	}
	return nil
}

// CheckPersonName says why a name cannot be an operator's or a viewer's.
func CheckPersonName(name model.MemberName) error {
	switch {
	case !model.IsName(string(name)):
		return model.Errorf(model.CodeInvalid,
			"%.80q is not a name; expected a short one of lower-case letters, digits and hyphens that starts with a letter", name)
	case model.Role(name) == model.RoleAdmin:
		return model.Errorf(model.CodeInvalid, "admin holds the authority's key, so it cannot be issued or revoked")
	}
	return nil
}

// RouteVerifier gives a node what its PostgreSQL must store of a member's password. Servers and agents serve it.
var RouteVerifier = Route{"GET", "/v1/member/verifier", agents}
