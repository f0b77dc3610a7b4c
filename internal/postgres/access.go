package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/pki"
)

// hba puts failoverd's own roles first and closes every other way to them, so
// that no line of the user's can open them or lock them out.
func (s Settings) hba(superuser, owners string, rejected []string) string {
	lines := []string{
		"local all,replication " + superuser + " peer map=failoverd",
		"hostssl " + Database + ",replication " + ReplicatorRole + " all cert map=failoverd",
		"hostssl " + Database + " " + ProbeRole + " all cert map=failoverd",
		"host all,replication " + ReplicatorRole + "," + ProbeRole + " all reject",
	}
	if superuser != Superuser {
		lines = append(lines, "host all,replication "+superuser+" all reject")
	}
	theirs := s.HBA
	if owners != "" {
		theirs = slices.Concat(theirs, strings.Split(strings.TrimSuffix(ownersMark+owners, "\n"), "\n"))
	}
	for _, line := range theirs {
		if slices.Contains(rejected, line) {
			line = rejectedMark + line
		}
		lines = append(lines, line)
	}
	return header + strings.Join(lines, "\n") + "\n"
}

func (s Settings) ident(account, superuser, owners string) string {
	text := header + fmt.Sprintf("failoverd \"%s\" %s\n", account, superuser)
	for _, name := range s.Nodes {
		text += fmt.Sprintf("failoverd %s %s\n", pki.Identity{Role: pki.RoleAgent, Name: name}, ReplicatorRole)
	}
	for _, name := range s.Servers {
		text += fmt.Sprintf("failoverd %s %s\n", pki.Identity{Role: pki.RoleServer, Name: name}, ProbeRole)
	}
	if owners != "" {
		text += ownersMark + owners
	}
	return text
}
