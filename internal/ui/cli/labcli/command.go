// Package labcli is `drctl lab`: a whole multi-region cluster on this machine.
package labcli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/lab"
)

// Command returns the lab command and its subcommands.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lab",
		Short: "Run a whole multi-region cluster on this machine",
		Long: `Run a whole multi-region cluster on this machine, and break it.

The lab has three regions of real processes: sao-paulo with the primary database,
fortaleza with the standby, and virginia as the witness. It needs Linux,
PostgreSQL's server programs, and failoverd beside drctl or on PATH.`,
		Example: "  drctl lab demo\n  drctl lab up\n  drctl lab fault kill sao-paulo\n  drctl lab down",
		Args:    arguments(cobra.NoArgs),
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(demoCommand(), upCommand(), downCommand(), faultCommand(), appCommand(), relayCommand())
	return cmd
}

// usageError is a mistake in the command line.
type usageError struct{ error }

// ExitCode is drctl's code for bad usage.
func (usageError) ExitCode() int { return 2 }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func arguments(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return usagef("%w; see %s --help", err, cmd.CommandPath())
		}
		return nil
	}
}

func wantsJSON(cmd *cobra.Command) bool {
	wanted, _ := cmd.Flags().GetBool("json")
	return wanted
}

// report prints a result as JSON if that was asked for, and otherwise its text.
func report(cmd *cobra.Command, result fmt.Stringer) error {
	if !wantsJSON(cmd) {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), result)
		return err
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// interruptible holds off the signals that would skip the cleaning up. They end
// the context instead.
func interruptible(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	// A socket can raise SIGPIPE too, so that one only stops being fatal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// onLab makes cmd act on the running lab that --lab names.
func onLab(cmd *cobra.Command, run func(*cobra.Command, *lab.Lab) error) *cobra.Command {
	dir := dirFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		l, err := lab.Open(*dir)
		if err != nil {
			return err
		}
		return run(cmd, l)
	}
	return cmd
}

func dirFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("lab", defaultDir(), "the lab's `directory`")
}

func defaultDir() string {
	return filepath.Join(os.TempDir(), fmt.Sprintf("failoverd-lab-of-%d", os.Geteuid()))
}

func clusterFlags(cmd *cobra.Command, options *lab.Options) {
	cmd.Flags().DurationVar(&options.Lease, "lease", 5*time.Second, "the length of the write lease")
	cmd.Flags().BoolVar(&options.Namespaces, "namespaces",
		false, "give each region a network namespace, so that it can be partitioned (needs root)")
	cmd.Flags().DurationVar(&options.RoundTrip, "round-trip", 0, "the time there and back between regions (implies --namespaces)")
	cmd.Flags().IntVar(&options.Loss, "loss", 0, "the `percent` of packets dropped each way between regions (implies --namespaces)")
}

// complete checks the flags and finds the programs that a lab runs.
func complete(options *lab.Options) (err error) {
	const shortest, longest = 2 * time.Second, time.Minute
	if options.Lease < shortest || options.Lease > longest {
		return usagef("--lease is %s; it must be from %s to %s", options.Lease, shortest, longest)
	}
	if options.RoundTrip < 0 || options.RoundTrip > time.Second {
		return usagef("--round-trip is %s; it must be from 0s to 1s", options.RoundTrip)
	}
	if options.Loss < 0 || options.Loss > 99 {
		return usagef("--loss is %d; it must be from 0 to 99", options.Loss)
	}
	if err := lab.CheckSystem(); err != nil {
		return err
	}
	if options.Drctl, err = os.Executable(); err != nil {
		return err
	}
	for _, candidate := range []string{filepath.Join(filepath.Dir(options.Drctl), "failoverd"), "failoverd"} {
		if options.Failoverd, err = exec.LookPath(candidate); err == nil {
			return nil
		}
	}
	return errors.New("the program failoverd is neither in " + filepath.Dir(options.Drctl) + " nor on PATH; " +
		"install both programs: the package has them, and so do make build and go install ./cmd/...")
}
