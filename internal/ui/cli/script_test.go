package cli

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/ui/cli/console"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

type ownExitCode struct{ error }

func (ownExitCode) ExitCode() int { return 7 }

func TestMain(m *testing.M) {
	extra := &cobra.Command{Use: "extra", RunE: func(*cobra.Command, []string) error { return ownExitCode{errors.New("odd")} }}
	testscript.Main(m, map[string]func(){"drctl": func() { os.Exit(Main(os.Args[1:], extra)) }})
}

func TestScripts(t *testing.T) {
	example, err := os.ReadFile("../../../examples/one-database.yaml")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:           "testdata",
		UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			// The race detector would otherwise sleep for a second at each exit.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return os.WriteFile(env.WorkDir+"/failoverd.yaml", example, 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "serve": serve, "until": until},
	})
}

// exits CODE COMMAND... runs a command and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func TestEveryCommandHasHelpWithExamples(t *testing.T) {
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		if cmd.Short == "" || cmd.Example == "" {
			t.Errorf("%s lacks a summary or an example", cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			walk(child)
		}
	}
	walk(rootCommand(new(console.Console)))
}
