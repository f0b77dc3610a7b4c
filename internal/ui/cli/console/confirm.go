package console

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/term"
)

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
