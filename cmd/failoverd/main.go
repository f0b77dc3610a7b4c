//go:build linux

// Command failoverd is the daemon: a server of the control plane, the agent
// of a PostgreSQL instance, or a proxy.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/agent"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/logs"
	"github.com/failoverd/failoverd/internal/platform/version"
	"github.com/failoverd/failoverd/internal/proxy"
	"github.com/failoverd/failoverd/internal/server"
)

// failure is an error of running, as opposed to one of usage.
type failure struct{ error }

func main() {
	var err error
	if len(os.Args) == 3 && os.Args[1] == "guard" {
		if err = guard.Main(os.Args[2]); err != nil {
			err = failure{err}
		}
	} else {
		err = command().Execute()
	}
	if err == nil {
		return
	}
	report(err)
	if _, ok := errors.AsType[failure](err); ok {
		os.Exit(1)
	}
	os.Exit(2)
}

func command() *cobra.Command {
	root := &cobra.Command{
		Use: "failoverd", Short: "Fail PostgreSQL over between regions, with never two primaries",
		SilenceErrors: true, SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		Version: version.Get().String(),
	}
	caretaker := daemon("caretaker", "Keep the place of a stopped agent, which starts this itself", "nodes/db1", agent.RunCaretaker)
	caretaker.Hidden = true
	root.AddCommand(
		caretaker,
		daemon("server", "Run a server of the control plane", "nodes/s1", server.Run),
		daemon("agent", "Run the agent of a PostgreSQL instance, as the owner of its data directory", "nodes/db1", agent.Run),
		daemon("proxy", "Run a proxy, which carries applications' sessions across a move", "nodes/web", proxy.Run),
		recoverCommand(), promoteCommand(), stopPostgresCommand(), versionCommand(),
	)
	return root
}

func daemon(name, summary, example string, run func(context.Context, nodedir.Dir, *slog.Logger) error) *cobra.Command {
	var logging logFlags
	return onDir(logging.addTo(&cobra.Command{
		Use: name + " --dir DIR", Short: summary, Example: "  failoverd " + name + " --dir " + example,
	}), func(cmd *cobra.Command, dir nodedir.Dir) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		// A log reader that has gone must not end the daemon.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		recent, keep := logs.NewRecent(dir.StateDir())
		var keeping sync.WaitGroup
		defer keeping.Wait()
		keepCtx, endKeeping := context.WithCancel(context.WithoutCancel(ctx))
		defer endKeeping()
		keeping.Go(func() { keep(keepCtx) })
		member := slog.Any(name, dir.Identity.Name)
		log := slog.New(slog.NewMultiHandler(logAs(member).Handler(), recent))
		err := run(ctx, dir, log)
		if err != nil {
			slog.New(recent).Error("failoverd stops", "error", err)
		}
		return err
	})
}

// onDir makes cmd act on the node directory that --dir names.
func onDir(cmd *cobra.Command, run func(*cobra.Command, nodedir.Dir) error) *cobra.Command {
	path := cmd.Flags().String("dir", "", "the node's directory, made by drctl init")
	_ = cmd.MarkFlagRequired("dir")
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := nodedir.Open(*path)
		if err != nil {
			return err
		}
		if err := run(cmd, dir); err != nil {
			return failure{err}
		}
		return nil
	}
	return cmd
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Show which build of failoverd this is", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print it as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(version.Get())
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "failoverd version", version.Get())
		return err
	}
	return cmd
}
