package api

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/pki"
)

// The routes for people's credentials.
var (
	RouteCredentials      = Route{"GET", "/v1/credentials", admins}
	RouteRecordCredential = Route{"POST", "/v1/credentials", admins}
	RouteRevokeCredential = Route{"POST", "/v1/credentials/{name}/revoke", admins}
)

// RouteRenew renews the certificate that a member shows, even an expired one. It
// is reached with [NewRenewalPeer], whose connections are good for nothing else.
var RouteRenew = Route{"POST", "/v1/member/renew", members}

// Renewal is a new certificate and its issuer's, in PEM.
type Renewal struct {
	Certificate string `json:"certificate"`
}

// NewRenewalPeer returns a caller of a server's [RouteRenew].
func NewRenewalPeer(creds *pki.Credentials, server Endpoint) *Peer {
	return newPeer(creds.RenewalTLS(pki.Identity{Role: pki.RoleServer, Name: server.Name}), server, nil)
}

// Credential is what the cluster knows of an operator or a viewer. It has no key
// and no dates for those that drctl init made, until they are renewed.
type Credential struct {
	Name    config.MemberName `json:"name"`
	Role    pki.Role          `json:"role"`
	Key     pki.KeyID         `json:"key_sha256,omitempty"`
	Expires time.Time         `json:"expires,omitzero"`
	Revoked time.Time         `json:"revoked,omitzero"`
}

// CredentialRequest records a certificate that an admin has signed.
type CredentialRequest struct {
	Credential Credential `json:"credential"`
	// Renewal is set if the certificate is for a key that was issued before.
	Renewal bool `json:"renewal,omitempty"`
}

// CheckPerson says why credentials cannot be issued for a name and a role.
func CheckPerson(name config.MemberName, role pki.Role) error {
	if err := CheckPersonName(name); err != nil {
		return err
	}
	switch named := pki.Role(name); {
	case role != pki.RoleOperator && role != pki.RoleViewer:
		return Errorf(CodeInvalid, "the role is %q; expected operator or viewer", role)
	case named != role && slices.Contains(readers, named):
		return Errorf(CodeInvalid, "the name %s is kept for the role %[1]s; choose another", name)
	}
	return nil
}

// CheckPersonName says why a name cannot be an operator's or a viewer's.
func CheckPersonName(name config.MemberName) error {
	switch {
	case !config.IsName(string(name)):
		return Errorf(CodeInvalid, "%.80q is not a name; expected a short one of lower-case letters, digits and hyphens that starts with a letter", name)
	case pki.Role(name) == pki.RoleAdmin:
		return Errorf(CodeInvalid, "admin holds the authority's key, so it cannot be issued or revoked")
	}
	return nil
}
