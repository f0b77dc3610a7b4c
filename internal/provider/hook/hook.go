//go:build unix

// Package hook runs the executables that an operator has put in a node's hooks
// directory.
package hook

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	maxOutputBytes = 16 << 10
	// outputGrace is how long Run waits for output after the hook has exited.
	// A process that it left in the background may keep the pipe open for good.
	outputGrace = 250 * time.Millisecond
)

// Run executes hooksDir/name, with no shell, and returns the last 16 KiB of
// its standard output and error together, also when it fails. The hook gets
// this process's environment with env ("KEY=value") laid over it. When ctx
// ends, the hook's whole process group is killed.
func Run(ctx context.Context, hooksDir, name string, args, env []string) (output string, err error) {
	path, err := locate(hooksDir, name)
	if err != nil {
		return "", err
	}
	var written tail
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = os.Environ()
	for _, entry := range env {
		cmd.Env = append(cmd.Env, strings.ReplaceAll(entry, "\x00", ""))
	}
	cmd.Stdout, cmd.Stderr = &written, &written
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return killGroup(cmd.Process.Pid) }
	cmd.WaitDelay = outputGrace

	switch err := cmd.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return written.String(), nil
	case ctx.Err() != nil:
		return written.String(), fmt.Errorf("hook %s was stopped: %w", path, ctx.Err())
	case errors.Is(err, syscall.ENOEXEC) || errors.Is(err, syscall.ENOENT):
		return "", fmt.Errorf("hook %s cannot run; a script needs a #! line that names an installed program: %w", path, err)
	default:
		return written.String(), fmt.Errorf("hook %s: %w", path, err)
	}
}

// maxQuoted is how many characters of a hook's output are kept, since they are stored with a run.
const maxQuoted = 200

// Ask is [Run] that returns only the last line of output, and has that in its error.
func Ask(ctx context.Context, hooksDir, name string, args, env []string) (string, error) {
	output, err := Run(ctx, hooksDir, name, args, env)
	output = strings.TrimSpace(output)
	line := fmt.Sprintf("%.*s", maxQuoted, output[strings.LastIndexByte(output, '\n')+1:])
	if err != nil && line != "" {
		err = fmt.Errorf("%w: %q", err, line)
	}
	return line, err
}

// Check says why a hook could not be run.
func Check(hooksDir, name string) error {
	_, err := locate(hooksDir, name)
	return err
}

func locate(hooksDir, name string) (string, error) {
	if !filepath.IsLocal(name) || name != filepath.Base(name) {
		return "", fmt.Errorf("hook %q is not the name of a file in %s", name, hooksDir)
	}
	path, err := filepath.Abs(filepath.Join(hooksDir, name))
	if err != nil {
		return "", fmt.Errorf("hook %s: %w", name, err)
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("hook %s: %w", path, fs.ErrNotExist)
	case err != nil:
		return "", fmt.Errorf("hook %s: %w", name, err)
	case !info.Mode().IsRegular() || info.Mode()&0o111 == 0:
		return "", fmt.Errorf("hook %s is not an executable file: its mode is %s", path, info.Mode())
	}
	return path, nil
}

func killGroup(leader int) error {
	// kill(2) reads -1 as every process and 0 as our own group.
	if leader <= 1 {
		return fmt.Errorf("refusing to signal process group %d", leader)
	}
	err := syscall.Kill(-leader, syscall.SIGKILL)
	if errors.Is(err, syscall.ESRCH) {
		return os.ErrProcessDone
	}
	return err
}

// tail keeps the end of what is written to it, which is where errors are.
type tail struct{ kept []byte }

func (t *tail) Write(data []byte) (int, error) {
	t.kept = append(t.kept, data...)
	t.kept = t.kept[max(0, len(t.kept)-maxOutputBytes):]
	return len(data), nil
}

func (t *tail) String() string { return strings.ToValidUTF8(string(t.kept), "?") }
