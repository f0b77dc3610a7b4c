package instance

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
)

// A standby has all that it needs from its primary, and its owner's restore_command is only a help. But PostgreSQL
// ends when the shell cannot find that command or recovery_end_command, and does not stream while one of them runs.

// restorePatience is how long a standby waits for one file from restore_command.
const restorePatience = 20 * time.Second

// commandFailed matches in any language, since a standby's first request is for a history file.
var commandFailed = regexp.MustCompile(`from archive|[^/][0-9A-F]{8}\.history|recovery_end_command`)

// commandsOff are the arguments for a start that runs neither command.
var commandsOff = []string{"-c", "restore_command=", "-c", "recovery_end_command="}

// ownersCommands is what the reconciler knows of restore_command and recovery_end_command.
type ownersCommands struct {
	// pid is a run of restore_command, which was first seen at since.
	pid   int
	since fencing.Instant
	// hung is set if the server was stopped over it.
	hung bool
	// why says why the last start left them out, if this agent knows.
	why string
}

// setCommands names those that the configuration has.
func (d *Database) setCommands() []string {
	return slices.DeleteFunc([]string{"restore_command", "recovery_end_command"}, func(name string) bool {
		value, _ := d.layers.Value(name)
		return value == ""
	})
}

// commandsFailed reports whether a start must leave the commands out, since they ended the server before. The next has them again.
func (d *Database) commandsFailed() bool {
	hung := d.commands.hung
	if d.commands = (ownersCommands{}); len(d.setCommands()) == 0 {
		return false
	}
	if hung {
		d.commands.why = "it brought nothing for " + restorePatience.String()
	} else if said := d.Complaint(LogFile(d.Dir)); commandFailed.MatchString(said) {
		d.commands.why = said
	} else {
		return false
	}
	return true
}

// CommandHangs reports whether a standby has waited too long for one run of restore_command.
func (d *Database) CommandHangs(p reconcile.Pass) bool {
	c := &d.commands
	if len(d.setCommands()) == 0 {
		return false
	}
	if pid := guard.RecoveryCommand(p.Guarded.PostmasterPID); pid == 0 || pid != c.pid {
		c.pid, c.since = pid, p.Found.Began
	}
	c.hung = p.Found.Began.Sub(c.since) > restorePatience
	return c.hung
}

// commandsLeftOut says that the server runs without commands that its configuration has, or nothing.
func (d *Database) commandsLeftOut() string {
	set := d.setCommands()
	if len(set) == 0 {
		return ""
	}
	if lastStart, _ := os.ReadFile(d.Path("postmaster.opts")); !strings.Contains(string(lastStart), strings.Join(commandsOff, `" "`)+`"`) {
		return ""
	}
	said := "it runs without " + strings.Join(set, " and ") + ", which stopped its recovery"
	if d.commands.why != "" {
		said += " (" + d.commands.why + ")"
	}
	return said + "; unset that, or correct it and run drctl restart"
}
