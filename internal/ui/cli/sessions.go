package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

func sessionsCommand(a *console.Console) *cobra.Command {
	var pid uint32
	var examine bool
	cmd := &cobra.Command{
		Use:   "sessions SERVICE",
		Short: "Show which client is behind each backend that a proxy has opened",
		Long: `Show a service's sessions in all its proxies. PostgreSQL sees only the proxy's
address, so use this to find the client behind a pid in pg_stat_activity or in
the log. Two nodes may each have a backend with the same pid.

--examine also says whether a switchover or a restart would carry each session
or end it, and why. For that the proxies run a query in each session, between
its transactions.`,
		Example: `  drctl sessions orders
  drctl sessions orders --pid 4711
  drctl sessions orders --examine --json`,
		Args: console.ServiceArg(console.Required),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			if cmd.Flags().Changed("pid") && pid == 0 {
				return console.UsageErrorf("--pid is 0; expected the pid of a backend, as pg_stat_activity shows it")
			}
			list, err := client.Sessions(cmd.Context(), console.ServiceOf(args), examine)
			if err != nil {
				return err
			}
			if pid != 0 {
				list.Sessions = slices.DeleteFunc(list.Sessions, func(s api.ListedSession) bool { return s.PID != pid })
				if len(list.Sessions) == 0 {
					return noSession(list, pid)
				}
			}
			list.Sessions = console.OrEmpty(list.Sessions)
			render.Sessions(a.Human(), list, examine)
			return a.Emit(list)
		}),
	}
	cmd.Flags().Uint32Var(&pid, "pid", 0, "only the session whose backend has this process `id`")
	cmd.Flags().BoolVar(&examine, "examine", false, "say what a planned move would do to each session")
	return cmd
}

func noSession(list api.Sessions, pid uint32) error {
	if unlisted := render.Unlisted(list); unlisted != "" {
		return model.Errorf(model.CodeNotFound, "no listed session of %s has the pid %d, but %s", list.Service, pid, unlisted)
	}
	return model.Errorf(model.CodeNotFound, "no proxy has a session of %s with the pid %d; it has ended, or its client connects directly",
		list.Service, pid)
}
