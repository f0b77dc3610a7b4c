package postgres

// Where TLS is the owner's, PostgreSQL cannot trust the cluster's authority without
// letting each authority vouch for the other's roles. So each member logs in as a
// role of its own, with a password that only it knows.

import (
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
)

// MemberGroup is the role whose rights a member has.
func MemberGroup(member model.Identity) string {
	if member.Role == model.RoleAgent {
		return model.ReplicatorRole
	}
	return model.ProbeRole
}

// LoginRole is the role as which a member logs in with a password.
func LoginRole(member model.Identity) string {
	return MemberGroup(member) + "_" + strings.ReplaceAll(string(member.Name), "-", "_")
}

func loginRoles(role model.Role, names []model.MemberName) (roles []string) {
	for _, name := range names {
		roles = append(roles, LoginRole(model.Identity{Role: role, Name: name}))
	}
	return roles
}
