package adopt

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/engine/postgres"
)

// notInherited are the variables that belong to one start, or that would redirect a standby's connection to its primary.
var notInherited = regexp.MustCompile(`^(?:|(?:NOTIFY_SOCKET|WATCHDOG_\w+|LISTEN_\w+|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|` +
	`PG_GRANDPARENT_PID|PGPASSWORD|PGHOSTADDR|PGSERVICE|PGOPTIONS|PGREQUIRE\w+|PGSSL\w+|PGTARGETSESSIONATTRS)=(?s:.*))$`)

// RunningEnvironment is that of the owner's server. Its archive_command, its ssl_passphrase_command
// and its extensions may depend on it, and it may hold secrets.
func (n Node) RunningEnvironment() []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", postgres.Postmaster(n.DataDir)))
	return slices.DeleteFunc(strings.Split(string(text), "\x00"), notInherited.MatchString)
}
