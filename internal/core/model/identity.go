package model

import "time"

// Role says what the holder of a certificate may do.
type Role string

// The roles.
const (
	RoleServer   Role = "server"
	RoleAgent    Role = "agent"
	RoleAdmin    Role = "admin"
	RoleOperator Role = "operator"
	RoleViewer   Role = "viewer"
)

var Roles = []Role{RoleServer, RoleAgent, RoleAdmin, RoleOperator, RoleViewer}

// IsMember reports whether the role is a process's that listens, not a person's.
func (r Role) IsMember() bool { return r == RoleServer || r == RoleAgent }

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
