package dashboard

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// action is something that a person must do. Its commands are never taken from a
// reason or a message, where somebody else could have put one.
type action struct {
	Tone     tone
	Title    string
	Details  []string
	Commands []command
}

type command struct{ Purpose, Line string }

func commandf(purpose, format string, args ...any) command {
	return command{purpose, fmt.Sprintf(format, args...)}
}

func clusterActions(status api.Status) (actions []action) {
	if status.Paused {
		actions = append(actions, action{
			Tone: halted, Title: "Automation is paused for every service", Commands: []command{{"Resume it", "drctl resume"}},
		})
	}
	if len(status.Warnings) > 0 {
		actions = append(actions, action{
			Tone: caution, Title: "The cluster has " + render.Count(len(status.Warnings), "warning"), Details: status.Warnings,
			Commands: []command{{"See them", "drctl status"}},
		})
	}
	return actions
}

func (s service) actions(allPaused bool) (actions []action) {
	add := func(t tone, title string, details []string, commands ...command) {
		actions = append(actions, action{t, fmt.Sprintf("%s %s", s.Name, title), details, commands})
	}
	look := commandf("See why", "drctl status %s", s.Name)
	switch refusal := s.Refusal; {
	case refusal != nil:
		details := append([]string{s.Reason}, refusal.Details...)
		if refusal.WritesStopped {
			details = append(details, "writes have stopped")
		}
		if refusal.Command == fmt.Sprintf("drctl run approve %d", s.Run) {
			add(stop, "awaits an approval", details, decisions(s.Run)...)
		} else if refusal.Command != "" {
			add(stop, "is blocked", details, command{"Go ahead despite the " + refusal.Rule + " rule", refusal.Command})
		} else {
			add(stop, "is blocked", append(details, "the "+refusal.Rule+" rule cannot be overridden"), look)
		}
	case s.FailedRun != 0:
		add(bad, "has a run that failed", []string{s.Reason}, retry(s.FailedRun))
	case s.State == model.Down:
		add(bad, "is down", []string{s.Reason}, look)
	}
	if s.Paused && !allPaused {
		add(halted, "is paused", nil, commandf("Resume its automation", "drctl resume %s", s.Name))
	}
	if len(s.Readiness.Failing) > 0 {
		add(caution, "is not ready to fail over", []string{s.Readiness.Note, s.Readiness.Checked},
			commandf("See each finding and its fix", "drctl readiness %s", s.Name))
	}
	return append(actions, backupActions(s.ServiceStatus)...)
}

func backupActions(s summary.ServiceStatus) (actions []action) {
	if s.Backups == nil {
		return nil
	}
	if troubles := s.Backups.Troubles; len(troubles) > 0 {
		again := commandf("Mend the cause, then back up", "drctl backup run %s", s.Name)
		if s.Backups.Managed {
			again = commandf("See them", "drctl status %s", s.Name)
		}
		actions = append(actions, action{bad, fmt.Sprintf("%s has trouble with its backups", s.Name), troubles, []command{again}})
	}
	if job := s.Backups.LastTest; job != nil && job.Status == model.JobFailed {
		title := fmt.Sprintf("%s failed its last restore test", s.Name)
		actions = append(actions, action{caution, title, []string{job.Error}, []command{{"Repeat it", job.Repeat()}}})
	}
	return actions
}

func decisions(id model.RunID) []command {
	return []command{commandf("Go ahead", "drctl run approve %d", id), commandf("Give it up", "drctl run abort %d", id)}
}

func retry(id model.RunID) command {
	return commandf("Go on from the step that failed", "drctl run retry %d", id)
}

func runActions(run summary.Run, failed model.RunID) []action {
	switch {
	case run.Waiting:
		return []action{{Tone: stop, Title: "This run awaits an approval", Commands: decisions(run.ID)}}
	case run.ID == failed, run.Service == "" && run.Status == model.RunFailed:
		return []action{{Tone: bad, Title: "This run failed", Commands: []command{retry(run.ID)}}}
	case run.Drill != nil && run.Status == model.RunFailed:
		return []action{{Tone: bad, Title: "This drill failed",
			Commands: []command{commandf("Mend the cause, then run it again", "drctl drill run %s", run.Drill.Name)}}}
	}
	return nil
}

// fixCommand finds the command that a finding's fix ends with. The servers word a fix from names alone.
var fixCommand = regexp.MustCompile(`^(?:(.*): )?(drctl(?: [\w.-]+)+)$`)

// fix is a finding's, whose Line is empty if it is not a command.
func fix(finding summary.Finding) command {
	if parts := fixCommand.FindStringSubmatch(finding.Fix); parts != nil {
		return command{"To fix: " + parts[1], parts[2]}
	}
	return command{Purpose: "To fix: " + finding.Fix}
}

// Shell is what a command needs to work in a new shell, which has none of the variables that drctl ui was started with.
type Shell struct {
	// Program runs drctl. Dir is the absolute path of the credentials, which have Role.
	Program, Dir string
	Role         model.Role
}

// pasted is a command as it is to be pasted. Needs is set if the reader's credentials will not do, and so are left out.
type pasted struct{ Line, Needs string }

// Words are drawn one by one, so that a line does not break at a hyphen of a name.
func (p pasted) Words() []string { return strings.Split(p.Line, " ") }

func (s Shell) paste(line string) pasted {
	args := strings.TrimPrefix(line, "drctl ")
	verb, _, _ := strings.Cut(args, " ")
	line = quoted(cmp.Or(s.Program, "drctl")) + " " + args
	switch reads := slices.Contains([]string{"status", "readiness", "lost"}, verb) || strings.HasSuffix(args, " list"); {
	case s.Dir == "":
		return pasted{Line: line}
	case s.Role != model.RoleAdmin && slices.Contains([]string{"apply", "restore", "remove-kept"}, verb):
		return pasted{line, "the admin"}
	case s.Role == model.RoleViewer && !reads:
		return pasted{line, "an operator"}
	}
	return pasted{Line: line + " --dir " + quoted(s.Dir)}
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func quoted(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
