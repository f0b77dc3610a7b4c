package cli

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"
)

// until ROWS TEXT ARG... runs drctl until it ends or has printed a text, and then interrupts it. Its output is
// a terminal with so many rows, or with 0 a pipe. The script sees that output with "^" for each escape character.
func until(ts *testscript.TestScript, _ bool, args []string) {
	rows, err := strconv.Atoi(args[0])
	ts.Check(err)
	out, in, err := os.Pipe()
	if rows > 0 {
		_, _ = out.Close(), in.Close()
		out, in, err = pty.Open()
		ts.Check(err)
		err = pty.Setsize(out, &pty.Winsize{Rows: uint16(rows), Cols: 200})
	}
	ts.Check(err)
	defer out.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "drctl", args[2:]...)
	cmd.Dir, cmd.Stdout = ts.MkAbs("."), in
	for _, name := range []string{"DRCTL_DIR", "TERM", "NO_COLOR", "GORACE"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	ts.Check(cmd.Start())
	ts.Check(in.Close())
	for lines, told := bufio.NewScanner(out), false; lines.Scan(); {
		_, _ = io.WriteString(ts.Stdout(), strings.ReplaceAll(lines.Text(), "\x1b", "^")+"\n")
		if !told && strings.Contains(lines.Text(), args[1]) {
			told = true
			ts.Check(cmd.Process.Signal(os.Interrupt))
		}
	}
	ts.Check(cmd.Wait())
}
