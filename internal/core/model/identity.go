package model

import "time"

// Role says what the holder of a certificate may do.
type Role string

// The roles.
const (
	RoleServer   Role = "server"
	RoleAgent    Role = "agent"
	RoleProxy    Role = "proxy"
	RoleAdmin    Role = "admin"
	RoleOperator Role = "operator"
	RoleViewer   Role = "viewer"
)

// Roles lists every role.
var Roles = []Role{RoleServer, RoleAgent, RoleProxy, RoleAdmin, RoleOperator, RoleViewer}

// IsMember reports whether the role is a process's, not a person's.
func (r Role) IsMember() bool { return r == RoleServer || r == RoleAgent || r == RoleProxy }

// Identity is who a certificate was issued to.
type Identity struct {
	Role Role       `json:"role"`
	Name MemberName `json:"name"`
}

// String returns "role:name", which is exactly the certificate's common name.
func (i Identity) String() string { return string(i.Role) + ":" + string(i.Name) }

const (
	// PersonNotice is how long before its end a person's certificate is due.
	PersonNotice = 30 * 24 * time.Hour
	// AuthorityNotice is the same for the authority's.
	AuthorityNotice = 365 * 24 * time.Hour
)

// KeyID names a public key. A renewal keeps it.
type KeyID string

// Credential is what the cluster knows of an operator or a viewer. It has no key
// and no dates for those that drctl init made, until they are renewed.
type Credential struct {
	Name    MemberName `json:"name"`
	Role    Role       `json:"role"`
	Key     KeyID      `json:"key_sha256,omitempty"`
	Expires time.Time  `json:"expires,omitzero"`
	Revoked time.Time  `json:"revoked,omitzero"`
}

// CredentialRequest records a certificate that an admin has signed.
type CredentialRequest struct {
	Credential Credential `json:"credential"`
	// Renewal is set if the certificate is for a key that was issued before.
	Renewal bool `json:"renewal,omitempty"`
}
