// Package console is what the commands of drctl share: the global flags, the standard streams,
// the connection, arguments, confirmations, and errors with their exit codes.
package console

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// Console is what all commands share: the global flags and the standard streams.
type Console struct {
	Dir       string
	JSON, Yes bool

	Stdin          *os.File
	Stdout, Stderr io.Writer
	// Started is set once the arguments have been accepted, so any error before it is one of usage.
	Started bool
}

// DirPath is where the user's credentials are, or empty if nothing says so.
func (a *Console) DirPath() string { return cmp.Or(a.Dir, os.Getenv("DRCTL_DIR")) }

// OpenDir opens the user's credentials.
func (a *Console) OpenDir() (nodedir.Dir, error) {
	path := a.DirPath()
	if path == "" {
		return nodedir.Dir{}, UsageErrorf(
			"no credentials: pass --dir or set DRCTL_DIR to a directory that drctl init made, such as nodes/admin")
	}
	dir, err := nodedir.Open(path)
	if err != nil {
		return dir, UsageErrorf("%v", err)
	}
	if dir.Identity.Role.IsMember() {
		return dir, UsageErrorf("%s is the directory of %s; drctl needs that of admin, operator or viewer", dir.Path, dir.Identity)
	}
	return dir, nil
}

// Connect returns a client of the cluster. It opens no connection yet.
func (a *Console) Connect() (*api.Client, error) {
	dir, err := a.OpenDir()
	if err != nil {
		return nil, err
	}
	// Also with --json, since a script's credentials are the likeliest to be forgotten.
	if cert := dir.Credentials.Certificate(); dir.Identity.Role != model.RoleAdmin && cert.Due(time.Now()) {
		fmt.Fprintf(a.Stderr, "warning: your credentials expire at %s; an admin renews them with: drctl credentials renew %s\n",
			render.Time(cert.Expires()), render.Clean(dir.Path))
	}
	return api.NewClient(dir.Credentials, dir.Servers), nil
}

// Online adapts a command that talks to the cluster.
func (a *Console) Online(run func(*cobra.Command, *api.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := a.Connect()
		if err != nil {
			return err
		}
		defer client.Close()
		return run(cmd, client, args)
	}
}

// Human is where words go, which with --json is nowhere.
func (a *Console) Human() io.Writer {
	if a.JSON {
		return io.Discard
	}
	return a.Stdout
}

// Emit prints a command's result if --json asks for it.
func (a *Console) Emit(result any) error {
	if !a.JSON {
		return nil
	}
	encoder := json.NewEncoder(a.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// Done prints how a command has ended: in words, or with --json as its result.
func (a *Console) Done(result any, format string, args ...any) error {
	fmt.Fprintf(a.Human(), format+"\n", args...)
	return a.Emit(result)
}

// Warn prints warnings, unless the output is JSON.
func (a *Console) Warn(warnings []string) {
	if a.JSON {
		return
	}
	for _, warning := range warnings {
		fmt.Fprintln(a.Stderr, render.Paint(a.Stderr, "warning")+":", render.Clean(warning))
	}
}

// OrEmpty makes JSON say [] and not null.
func OrEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// ShellLine writes a command that can be pasted.
func ShellLine(words []string) string {
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[\w./@:+-]+$`)

// pipePatience keeps a script whose input is open but silent from hanging.
const pipePatience = 2 * time.Second

// Preview is where a command describes what it is about to do. Nobody is asked
// to confirm a change unseen, even with --json.
func (a *Console) Preview() io.Writer {
	if a.JSON && !a.Yes {
		return a.Stderr
	}
	return a.Human()
}

// Confirm returns nil if the user agrees to an action, such as "pause orders".
func (a *Console) Confirm(action string) error {
	if a.Yes {
		return nil
	}
	if term.IsTerminal(int(a.Stdin.Fd())) {
		fmt.Fprintf(a.Stderr, "%s%s? [y/N] ", strings.ToUpper(action[:1]), action[1:])
		if !readYes(a.Stdin) {
			return errors.New("not confirmed; nothing was changed")
		}
		return nil
	}
	// A read cannot be cancelled, but drctl exits as soon as it gives up on this one.
	answer := make(chan bool, 1)
	go func() { answer <- readYes(a.Stdin) }()
	select {
	case yes := <-answer:
		if yes {
			return nil
		}
	case <-time.After(pipePatience):
	}
	return UsageErrorf("there is no terminal on which to ask whether to %s; nothing was changed\n  to go ahead, add --yes", action)
}

func readYes(r io.Reader) bool {
	line, _ := bufio.NewReader(io.LimitReader(r, 64)).ReadString('\n') // A failed read is a no.
	line = strings.ToLower(strings.TrimSpace(line))
	return line == "y" || line == "yes"
}
