// Package pgbackrest takes and restores backups with a stanza that pgBackRest
// has already. It runs the program pgbackrest, and leaves the repositories,
// their retention and the archiving of WAL to that stanza's configuration.
package pgbackrest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
)

// Repository is what stands for a repository's name in summaries and outcomes.
const Repository = "pgbackrest"

// Stanza is pgBackRest's name for a database and its backups.
type Stanza struct {
	Name string
	// ConfigFile is empty for pgBackRest's default.
	ConfigFile string
}

// process is one run of pgbackrest, with the workers that it starts.
type process struct {
	*exec.Cmd
	command string
}

func (s Stanza) command(ctx context.Context, command string, args ...string) process {
	options := []string{"--stanza=" + s.Name, "--no-log-timestamp", "--log-level-stderr=error"}
	if s.ConfigFile != "" {
		path, _ := filepath.Abs(s.ConfigFile) // Without a working directory, pgbackrest says that the path is empty.
		options = append(options, "--config="+path)
	}
	p := process{pgbin.Command(ctx, "", "pgbackrest", append(append(options, command), args...)...), command}
	if p.SysProcAttr == nil {
		p.SysProcAttr = new(syscall.SysProcAttr)
	}
	p.SysProcAttr.Setpgid = true
	p.Cancel = func() error { return p.signal(syscall.SIGKILL) }
	return p
}

// query prepares a command that prints a result and changes nothing, not even a log.
func (s Stanza) query(ctx context.Context, command string, args ...string) process {
	return s.command(ctx, command, append([]string{"--log-level-console=off", "--log-level-file=off"}, args...)...)
}

func (p process) signal(signal syscall.Signal) error {
	if p.Process == nil || p.Process.Pid <= 1 {
		return os.ErrProcessDone
	}
	return syscall.Kill(-p.Process.Pid, signal)
}

// exitCauses are pgBackRest's errors of checksum, format, a missing file and decryption.
var exitCauses = map[int]error{26: backup.ErrDamaged, 29: backup.ErrDamaged, 55: backup.ErrNotFound, 95: backup.ErrDamaged}

// run hands the output to read. An error of the program's own comes before one
// of read's, which is then only a consequence.
func (p process) run(ctx context.Context, read func(io.Reader) error) error {
	var said head
	p.Stderr = &said
	output, err := p.StdoutPipe()
	if err != nil {
		return err
	}
	if err := p.Start(); errors.Is(err, exec.ErrNotFound) {
		return errors.New("cannot find pgbackrest on PATH; install it with `sudo apt-get install pgbackrest`")
	} else if err != nil {
		return err
	}
	readErr := read(output)
	_, _ = io.Copy(io.Discard, output) // It could not end with output unread.
	if err := p.Wait(); ctx.Err() != nil {
		return fmt.Errorf("pgbackrest %s: %w", p.command, context.Cause(ctx))
	} else if err != nil {
		if kind := exitCauses[p.ProcessState.ExitCode()]; kind != nil {
			err = fmt.Errorf("%w (%w)", kind, err)
		}
		return fmt.Errorf("pgbackrest %s: %w: %s", p.command, err, strings.Join(strings.Fields(string(said)), " "))
	}
	return readErr
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	const most = 2000
	*h = append(*h, data[:min(len(data), most-len(*h))]...)
	return len(data), nil
}

// The log's line for a copied file ends like "(8KB, 12.34%) checksum 587b".
var percentDone = regexp.MustCompile(`, (\d{1,3}(?:\.\d+)?)%\)`)

// followLog reports the share that is done, from 0 to 1, by a log at the level "detail".
func followLog(log io.Reader, report func(share float64) error) error {
	lines := bufio.NewScanner(log)
	for lines.Scan() {
		parts := percentDone.FindSubmatch(lines.Bytes())
		if parts == nil || !bytes.Contains(lines.Bytes(), []byte("DETAIL: ")) {
			continue
		}
		percent, _ := strconv.ParseFloat(string(parts[1]), 64) // The pattern admits only numbers.
		if err := report(min(percent/100, 1)); err != nil {
			return err
		}
	}
	return nil
}
