package adopt

import (
	"regexp"
	"slices"

	"github.com/prometheus/procfs"

	"github.com/failoverd/failoverd/internal/engine/postgres"
)

// notInherited are the variables that belong to one start, or that would redirect a standby's connection to its primary.
var notInherited = regexp.MustCompile(`^(?:|(?:NOTIFY_SOCKET|WATCHDOG_\w+|LISTEN_\w+|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|` +
	`PG_GRANDPARENT_PID|PGPASSWORD|PGHOSTADDR|PGSERVICE|PGOPTIONS|PGREQUIRE\w+|PGSSL\w+|PGTARGETSESSIONATTRS)=(?s:.*))$`)

// RunningEnvironment is that of the owner's server. Its archive_command, its ssl_passphrase_command
// and its extensions may depend on it, and it may hold secrets.
func (n Node) RunningEnvironment() []string {
	process, err := procfs.NewProc(postgres.Postmaster(n.DataDir))
	if err != nil {
		return nil
	}
	variables, _ := process.Environ()
	return slices.DeleteFunc(variables, notInherited.MatchString)
}
