// Package cli is the drctl command: it turns arguments into calls of the API,
// and their results into words or JSON and an exit code.
package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/version"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// app is what all commands share: the global flags and the standard streams.
type app struct {
	dir       string
	json, yes bool

	stdin          *os.File
	stdout, stderr io.Writer
	// started is set once the arguments have been accepted, so any error before it is one of usage.
	started bool
}

// Main runs drctl with the arguments after the program's name and returns its
// exit code. An error from an extra command chooses that code if it has an
// ExitCode() int method.
func Main(args []string, extra ...*cobra.Command) int {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	root := a.rootCommand()
	root.AddCommand(extra...)
	a.prepare(root)
	a.addCompletions(root)
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if err == nil {
		return exitOK
	}
	if !a.started {
		// Flags after the wrong argument were not read.
		a.json = a.json || slices.Contains(args, "--json")
		if classify(err).ExitCode != exitUsage {
			err = usageErrorf("%v\n  see: %s --help", err, cmd.CommandPath())
		}
	}
	return a.report(err)
}

func (a *app) rootCommand() *cobra.Command {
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
	flags.StringVar(&a.dir, "dir", "", "the directory with your credentials, such as nodes/admin (default $DRCTL_DIR)")
	flags.BoolVar(&a.json, "json", false, "print the result, or the error, as JSON")
	flags.BoolVarP(&a.yes, "yes", "y", false, "do not ask before changing anything")
	root.AddCommand(
		a.initCommand(), a.validateCommand(), a.applyCommand(), a.topologyCommand(), a.schemaCommand(), a.versionCommand(),
		a.doctorCommand(), a.supportBundleCommand(),
		a.statusCommand(), a.waitCommand(), a.eventsCommand(), a.uiCommand(),
		a.failoverCommand(), a.pauseCommand(), a.resumeCommand(), a.runCommand(),
		a.switchoverCommand(), a.restartCommand(), a.backupCommand(), a.restoreCommand(), a.stateCommand(), a.removeKeptCommand(),
		a.runbookCommand(), a.drillCommand(), a.readinessCommand(), a.reportCommand(), a.notifyCommand(), a.iamPolicyCommand(),
		a.initDBCommand(),
	)
	root.AddCommand(slices.Concat(a.lostCommands(), a.custodyCommands(), a.credentialCommands())...)
	return root
}

// prepare has every command note that it started, and every group of commands
// refuse an unknown one, for which cobra would print help and succeed.
func (a *app) prepare(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.started = true
			return run(cmd, args)
		}
	} else if !cmd.Runnable() && cmd.HasParent() {
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	for _, child := range cmd.Commands() {
		a.prepare(child)
	}
}

// openDir opens the user's credentials.
func (a *app) openDir() (nodedir.Dir, error) {
	path := cmp.Or(a.dir, os.Getenv("DRCTL_DIR"))
	if path == "" {
		return nodedir.Dir{}, usageErrorf("no credentials: pass --dir or set DRCTL_DIR to a directory that drctl init made, such as nodes/admin")
	}
	dir, err := nodedir.Open(path)
	if err != nil {
		return dir, usageErrorf("%v", err)
	}
	if dir.Identity.Role.IsMember() {
		return dir, usageErrorf("%s is the directory of %s; drctl needs that of admin, operator or viewer", dir.Path, dir.Identity)
	}
	return dir, nil
}

// connect returns a client of the cluster. It opens no connection yet.
func (a *app) connect() (*api.Client, error) {
	dir, err := a.openDir()
	if err != nil {
		return nil, err
	}
	// Also with --json, since a script's credentials are the likeliest to be forgotten.
	if cert := dir.Credentials.Certificate(); dir.Identity.Role != model.RoleAdmin && cert.Due(time.Now()) {
		fmt.Fprintf(a.stderr, "warning: your credentials expire at %s; an admin renews them with: drctl credentials renew %s\n",
			render.Time(cert.Expires()), render.Clean(dir.Path))
	}
	return api.NewClient(dir.Credentials, dir.Servers), nil
}

// online adapts a command that talks to the cluster.
func (a *app) online(run func(*cobra.Command, *api.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := a.connect()
		if err != nil {
			return err
		}
		defer client.Close()
		return run(cmd, client, args)
	}
}

// human is where words go, which with --json is nowhere.
func (a *app) human() io.Writer {
	if a.json {
		return io.Discard
	}
	return a.stdout
}

// emit prints a command's result if --json asks for it.
func (a *app) emit(result any) error {
	if !a.json {
		return nil
	}
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

func (a *app) warn(warnings []string) {
	if a.json {
		return
	}
	for _, warning := range warnings {
		fmt.Fprintln(a.stderr, render.Paint(a.stderr, "warning")+":", render.Clean(warning))
	}
}

// orEmpty makes JSON say [] and not null.
func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
