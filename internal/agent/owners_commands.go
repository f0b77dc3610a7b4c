package agent

// A standby has all that it needs from its primary, and its owner's restore_command is only a help. But PostgreSQL
// ends when the shell cannot find that command or recovery_end_command, and does not stream while one of them runs.

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/engine/postgres"
)

// restorePatience is how long a standby waits for one file from restore_command.
const restorePatience = 20 * time.Second

// commandFailed matches in any language, since a standby's first request is for a history file.
var commandFailed = regexp.MustCompile(`from archive|[^/][0-9A-F]{8}\.history|recovery_end_command`)

// ownersCommands is what the supervisor knows of restore_command and recovery_end_command.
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
func (d *database) setCommands() []string {
	return slices.DeleteFunc([]string{"restore_command", "recovery_end_command"}, func(name string) bool {
		value, _ := d.layers.Value(name)
		return value == ""
	})
}

// commandArgs leaves the commands out of a start if they ended the server before. The start after that has them again.
func (d *database) commandArgs() []string {
	hung := d.commands.hung
	if d.commands = (ownersCommands{}); len(d.setCommands()) == 0 {
		return nil
	}
	if hung {
		d.commands.why = "it brought nothing for " + restorePatience.String()
	} else if said := d.Complaint(d.logFile()); commandFailed.MatchString(said) {
		d.commands.why = said
	} else {
		return nil
	}
	return postgres.WithoutCommands
}

// endHungCommand stops a standby that has waited too long for one run of restore_command.
func (s *supervisor) endHungCommand(ctx context.Context, p pass) error {
	c := &s.database.commands
	if len(s.database.setCommands()) == 0 {
		return nil
	}
	if pid := guard.RecoveryCommand(p.guarded.PostmasterPID); pid == 0 || pid != c.pid {
		c.pid, c.since = pid, p.found.began
	}
	if c.hung = p.found.began.Sub(c.since) > restorePatience; !c.hung {
		return nil
	}
	return errors.Join(errors.New("restore_command hangs, so it starts again without it"), s.stopAll(ctx, p.Assignment))
}

// commandsLeftOut says that the server runs without commands that its configuration has, or nothing.
func (d *database) commandsLeftOut() string {
	set := d.setCommands()
	if len(set) == 0 || !d.StartedWithoutCommands() {
		return ""
	}
	said := "it runs without " + strings.Join(set, " and ") + ", which stopped its recovery"
	if d.commands.why != "" {
		said += " (" + d.commands.why + ")"
	}
	return said + "; unset that, or correct it and run drctl restart"
}
