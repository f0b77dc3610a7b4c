package cli

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/dashboard"
)

func uiCommand(a *console.Console) *cobra.Command {
	var port uint16
	var noOpen bool
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open the dashboard in a browser",
		Long: `Serve the dashboard on 127.0.0.1 until interrupted, and open it in a browser. It
reads the cluster with your credentials, through any server that answers, and
changes nothing.

Its address holds a secret that is new each time. Whoever has that address and
can reach the port sees what you see.`,
		Example: `  drctl ui
  drctl ui --port 7480 --no-open   # then, on your own machine: ssh -L 7480:127.0.0.1:7480 HOST`,
		Args: cobra.NoArgs,
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
			if err != nil {
				return fmt.Errorf("%w\n  choose another --port, or leave it out for any that is free", err)
			}
			defer listener.Close()
			shell, err := newShell(a)
			if err != nil {
				return err
			}
			board := dashboard.New(client.ReadOnly(), listener, shell)
			fmt.Fprintf(a.Human(), "The dashboard is at this address, which is a secret, until Ctrl-C:\n\n  %s\n\n", board.URL())
			if err := a.Emit(map[string]string{"url": board.URL()}); err != nil {
				return err
			}
			if !noOpen {
				cleanUp, err := openBrowser(board.URL())
				defer cleanUp()
				if err != nil {
					a.Warn([]string{fmt.Sprintf("no browser was opened: %v; open the address yourself", err)})
				}
			}
			return board.Serve(ctx)
		}),
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "the `port` on 127.0.0.1 (default: any that is free)")
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the address")
	return cmd
}

// newShell says how a new shell reaches this drctl and its credentials. Only the system's directories are sure to be in its PATH.
func newShell(a *console.Console) (dashboard.Shell, error) {
	dir, err := a.OpenDir()
	if err != nil {
		return dashboard.Shell{}, err
	}
	shell := dashboard.Shell{Role: dir.Identity.Role}
	if program, err := os.Executable(); err == nil && program != "/usr/bin/drctl" && program != "/usr/local/bin/drctl" {
		shell.Program = program
	}
	shell.Dir, err = filepath.Abs(dir.Path)
	return shell, err
}

// openBrowser hands the browser a private file that leads to the address, since
// every user can read a process's arguments.
func openBrowser(address string) (cleanUp func(), _ error) {
	program := os.Getenv("BROWSER")
	if runtime.GOOS == "darwin" {
		program = cmp.Or(program, "open")
	} else if program == "" && os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "" {
		return func() {}, errors.New("there is no display")
	}
	dir, err := os.MkdirTemp("", "drctl-ui-")
	if err != nil {
		return func() {}, err
	}
	cleanUp = func() { _ = os.RemoveAll(dir) }
	file := filepath.Join(dir, "dashboard.html")
	page := fmt.Sprintf(`<!doctype html><meta http-equiv="refresh" content="0;url=%s"><title>failoverd</title>`+
		`<a href="%[1]s">Open the dashboard</a>`, html.EscapeString(address))
	if err := os.WriteFile(file, []byte(page), 0o600); err != nil {
		return cleanUp, err
	}
	browser := exec.Command(cmp.Or(program, "xdg-open"), file)
	// Ctrl-C is for drctl, not for a browser that it happened to start.
	browser.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := browser.Start(); err != nil {
		return cleanUp, err
	}
	go func() { _ = browser.Wait() }()
	return cleanUp, nil
}
