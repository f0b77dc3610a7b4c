// Package cli is the drctl command: it turns arguments into calls of the API,
// and their results into words or JSON and an exit code.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/platform/version"
	"github.com/failoverd/failoverd/internal/ui/cli/backupcli"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
)

// Main runs drctl with the arguments after the program's name and returns its
// exit code. An error from an extra command chooses that code if it has an
// ExitCode() int method.
func Main(args []string, extra ...*cobra.Command) int {
	a := &console.Console{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	root := rootCommand(a)
	root.AddCommand(extra...)
	prepare(a, root)
	addCompletions(a, root)
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if err == nil {
		return console.ExitOK
	}
	if !a.Started {
		// Flags after the wrong argument were not read.
		a.JSON = a.JSON || slices.Contains(args, "--json")
		if console.Classify(err).ExitCode != console.ExitUsage {
			err = console.UsageErrorf("%v\n  see: %s --help", err, cmd.CommandPath())
		}
	}
	return a.Report(err)
}

func rootCommand(a *console.Console) *cobra.Command {
	root := &cobra.Command{
		Use:   "drctl",
		Short: "Set up, watch and fail over a failoverd cluster",
		Long: `drctl sets up, watches and fails over a failoverd cluster.

Exit codes: 0 done, 1 failed, 2 bad usage or file, 3 refused by a safety rule,
4 cluster unreachable.`,
		Example: `  drctl init -f failoverd.yaml --out nodes
  export DRCTL_DIR=nodes/admin
  drctl apply -f failoverd.yaml
  drctl wait orders --for protected --timeout 2m
  drctl status`,
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       version.Get().String(),
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.Dir, "dir", "", "the directory with your credentials, such as nodes/admin (default $DRCTL_DIR)")
	flags.BoolVar(&a.JSON, "json", false, "print the result, or the error, as JSON")
	flags.BoolVarP(&a.Yes, "yes", "y", false, "do not ask before changing anything")
	root.AddCommand(
		initCommand(a), validateCommand(a), applyCommand(a), backupcli.TopologyCommand(a), schemaCommand(a), versionCommand(a),
		doctorCommand(a), supportBundleCommand(a),
		statusCommand(a), waitCommand(a), eventsCommand(a), sessionsCommand(a), uiCommand(a),
		failoverCommand(a), pauseCommand(a), resumeCommand(a), runCommand(a),
		switchoverCommand(a), restartCommand(a),
		backupcli.BackupCommand(a), backupcli.RestoreCommand(a), stateCommand(a), removeKeptCommand(a),
		runbookCommand(a), drillCommand(a), readinessCommand(a), reportCommand(a), notifyCommand(a), iamPolicyCommand(a),
		initDBCommand(a), lostCommand(a), credentialsCommand(a),
	)
	root.AddCommand(ownershipCommands(a)...)
	return root
}

// prepare has every command note that it started, and every group of commands
// refuse an unknown one, for which cobra would print help and succeed.
func prepare(a *console.Console, cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.Started = true
			return run(cmd, args)
		}
	} else if !cmd.Runnable() && cmd.HasParent() {
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	for _, child := range cmd.Commands() {
		prepare(a, child)
	}
}

// show is a command that asks the cluster one thing, and prints the answer in words or as JSON.
func show[T any](
	a *console.Console, ask func(*api.Client, context.Context) (T, error), write func(io.Writer, T),
) func(*cobra.Command, []string) error {
	return a.Online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		answer, err := ask(client, cmd.Context())
		if err != nil {
			return err
		}
		write(a.Human(), answer)
		return a.Emit(answer)
	})
}

func versionCommand(a *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Show which build of drctl this is",
		Example: "  drctl version --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			fmt.Fprintln(a.Human(), "drctl version", version.Get())
			return a.Emit(version.Get())
		},
	}
}
