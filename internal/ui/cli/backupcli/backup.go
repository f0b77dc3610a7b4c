// Package backupcli has the commands of drctl that take, test, list and restore backups.
package backupcli

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// BackupCommand is drctl backup.
func BackupCommand(a *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup",
		Short: "Take backups, see what can be restored, and test a restore",
		Long:  "Backups and restore tests are jobs, which the cluster also starts by their schedules.",
		Example: `  drctl backup run orders
  drctl backup list orders
  drctl backup verify orders`,
	}
	cmd.AddCommand(backupRunCommand(a), backupListCommand(a), backupVerifyCommand(a), historyCommand(a), jobShowCommand(a),
		jobCancelCommand(a))
	return cmd
}

// startJob makes cmd start the job that request describes, once prepare has completed it.
func startJob(a *console.Console, cmd *cobra.Command, request *model.JobRequest, prepare func() error) *cobra.Command {
	var detach bool
	var repository string
	cmd.Flags().BoolVar(&detach, "detach", false, "start the job and return, without following it")
	cmd.Flags().StringVar(&repository, "repository", "", "use only this repository")
	cmd.Args = console.ServiceArg(console.Required)
	cmd.RunE = a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
		if err := prepare(); err != nil {
			return err
		}
		if request.Token = rand.Text(); repository != "" {
			request.Repositories = []model.RepositoryName{model.RepositoryName(repository)}
		}
		job, err := client.StartJob(cmd.Context(), console.ServiceOf(args), *request)
		if err != nil {
			return err
		}
		return followJob(a, cmd.Context(), client, job, detach)
	})
	return cmd
}

func backupRunCommand(a *console.Console) *cobra.Command {
	return startJob(a, &cobra.Command{
		Use:   "run SERVICE",
		Short: "Take a base backup now",
		Long:  "Take a base backup now, from a standby if there is one, and then apply the retention.",
		Example: `  drctl backup run orders
  drctl backup run orders --repository main --detach`,
	}, &model.JobRequest{Kind: model.JobBackup}, func() error { return nil })
}

func backupVerifyCommand(a *console.Console) *cobra.Command {
	var toTime string
	request := &model.JobRequest{Kind: model.JobTest}
	cmd := &cobra.Command{
		Use:   "verify SERVICE",
		Short: "Test a restore now, and measure its RTO and RPO",
		Long: `Restore to a random moment in a scratch instance on the service's verify node,
check the data, and measure the RTO and RPO against the objectives. Tests take
the repositories in turn.`,
		Example: `  drctl backup verify orders
  drctl backup verify orders --repository main --to-time "15m ago" --keep`,
	}
	cmd.Flags().StringVar(&toTime, "to-time", "", "the moment to restore to, with its zone (default: a random one)")
	cmd.Flags().BoolVar(&request.Keep, "keep", false, "leave the restored directory in place, stopped")
	return startJob(a, cmd, request, func() (err error) {
		if cmd.Flags().Changed("to-time") {
			request.ToTime, err = console.ParseMoment(toTime, time.Now())
		}
		return err
	})
}

func backupListCommand(a *console.Console) *cobra.Command {
	var f restoreFlags
	cmd := &cobra.Command{
		Use:   "list {SERVICE | [SERVICE] --from REPOSITORY}",
		Short: "Show the backups, and the window that can really be restored",
		Long: "Read each repository and show its backups, the windows that can be restored, and any gaps or damage.\n" +
			"It fails if a repository cannot be read.\n\n" +
			"With --from it needs no cluster and no key, and with no service it lists them all.",
		Example: `  drctl backup list orders
  drctl backup list orders --json
  drctl backup list --from /srv/backups`,
		Args: func(cmd *cobra.Command, args []string) error {
			return console.ServiceArg(console.Need(!cmd.Flags().Changed("from")))(cmd, args)
		},
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			listings, err := client.Backups(cmd.Context(), console.ServiceOf(args))
			if err != nil {
				return err
			}
			for i := range listings {
				l := &listings[i]
				l.Backups, l.Windows, l.Gaps = console.OrEmpty(l.Backups), console.OrEmpty(l.Windows), console.OrEmpty(l.Gaps)
				if i > 0 {
					fmt.Fprintln(a.Human())
				}
				if render.Listing(a.Human(), *l); l.Error != "" {
					err = console.ErrReported
				}
			}
			if err := a.Emit(serviceListing{console.ServiceOf(args), listings}); err != nil {
				return err
			}
			return err
		}),
	}
	askCluster := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f.from != "" {
			return listRepository(a, cmd.Context(), f, console.ServiceOf(args))
		}
		return askCluster(cmd, args)
	}
	repositoryFlags(cmd, &f)
	return cmd
}
