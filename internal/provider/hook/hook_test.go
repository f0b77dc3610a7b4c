//go:build unix

package hook

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/testkit/must"
)

// install returns a hooks directory that holds the script as "hook".
func install(t *testing.T, script string) string {
	t.Helper()
	dir := t.TempDir()
	must.Do(t, os.WriteFile(filepath.Join(dir, "hook"), []byte("#!/bin/sh\n"+script), 0o700))
	return dir
}

func TestArgumentsAndEnvironmentArriveUntouched(t *testing.T) {
	t.Setenv("INHERITED", "old")
	t.Setenv("GIVEN", "old")
	dir := install(t, `printf '[%s]' "$@" "$INHERITED"; printf '[%s]' "$GIVEN" >&2`)
	output, err := Run(t.Context(), dir, "hook", []string{"a b", "$(echo c)"}, []string{"GIVEN=new"})
	if want := "[a b][$(echo c)][old][new]"; err != nil || output != want {
		t.Errorf("got %q, %v; want %q", output, err, want)
	}
}

func TestFailureComesWithTheEndOfTheOutput(t *testing.T) {
	dir := install(t, `head -c 1000000 /dev/zero; echo last; exit 3`)
	output, err := Run(t.Context(), dir, "hook", nil, nil)
	if err == nil || err.Error() != "hook "+dir+"/hook: exit status 3" || len(output) != maxOutputBytes ||
		!strings.HasSuffix(output, "last\n") {
		t.Errorf("got %d bytes and %v", len(output), err)
	}
}

func TestUnusableHookIsNamed(t *testing.T) {
	dir := t.TempDir()
	must.Do(t, os.WriteFile(filepath.Join(dir, "plain"), nil, 0o600))
	must.Do(t, os.WriteFile(filepath.Join(dir, "bare"), []byte("true\n"), 0o700))
	for name, want := range map[string]string{
		"absent":  "hook " + dir + "/absent: file does not exist",
		"plain":   "hook " + dir + "/plain is not an executable file: its mode is -rw-------",
		"bare":    "hook " + dir + "/bare cannot run; a script needs a #! line",
		"../hook": `hook "../hook" is not the name of a file in ` + dir,
		"":        `hook "" is not the name of a file in ` + dir,
	} {
		if _, err := Run(t.Context(), dir, name, nil, nil); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEndOfContextKillsTheHooksChildren(t *testing.T) {
	dir := install(t, `sleep 60 >"$1" & wait`)
	fifo := filepath.Join(dir, "fifo")
	must.Do(t, syscall.Mkfifo(fifo, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, err := Run(ctx, dir, "hook", []string{fifo}, nil)
		ended <- err
	}()
	// The pipe opens when the child has started, and ends when it has died.
	child, err := os.Open(fifo)
	must.Do(t, err)
	defer child.Close()
	cancelled := time.Now()
	cancel()
	_, err = io.ReadAll(child)
	must.Do(t, err)
	if err := <-ended; !errors.Is(err, context.Canceled) || time.Since(cancelled) > 30*time.Second {
		t.Errorf("got %v after %s", err, time.Since(cancelled))
	}
}

func TestBackgroundProcessDoesNotHoldUpASuccess(t *testing.T) {
	// The loop ends when the test's directory is removed.
	dir := install(t, `while [ -e "$0" ]; do sleep 0.1; done & echo started`)
	if output, err := Run(t.Context(), dir, "hook", nil, nil); err != nil || output != "started\n" {
		t.Errorf("got %q, %v", output, err)
	}
}
