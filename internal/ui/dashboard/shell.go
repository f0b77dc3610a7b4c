package dashboard

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
)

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
