package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

func applyCommand(a *console.Console) *cobra.Command {
	var path string
	var dryRun, corruption, backups bool
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Change the cluster to match a topology file",
		Long: `Show how a topology file differs from the cluster's, ask, and commit it. If
somebody else changes the topology meanwhile, nothing is applied.

A change that could corrupt a database, or that takes backups away, also needs its
own flag. --yes does not stand in for that, and --dry-run says which is needed.`,
		Example: `  drctl apply -f failoverd.yaml --dry-run
  drctl apply -f failoverd.yaml --yes`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := a.ReadTopology(path)
			if err != nil {
				return err
			}
			request := api.ApplyRequest{FileName: file.Name, File: file.Data, DryRun: dryRun}
			if corruption {
				request.Accept = append(request.Accept, summary.CorruptionRisk)
			}
			if backups {
				request.Accept = append(request.Accept, summary.BackupLoss)
			}
			return a.Online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
				result, err := applyFile(a, cmd, client, request, path)
				if err != nil {
					return err
				}
				result.Changes = console.OrEmpty(result.Changes)
				return a.Emit(result)
			})(cmd, args)
		},
	}
	console.FileFlag(cmd, &path)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the difference and change nothing")
	cmd.Flags().BoolVar(&corruption, "accept-corruption-risk", false, "allow fsync or full_page_writes to be turned off")
	cmd.Flags().BoolVar(&backups, "accept-backup-loss", false, "allow a service's backups to be stopped, left behind or kept for less long")
	return cmd
}

func applyFile(a *console.Console, cmd *cobra.Command, client *api.Client, request api.ApplyRequest, path string) (api.ApplyResult, error) {
	dryRun := request.DryRun
	request.DryRun = true
	plan, err := client.Apply(cmd.Context(), request)
	if err != nil {
		return plan, err
	}
	changes := render.Count(len(plan.Changes), "change")
	preview := a.Preview()
	if dryRun {
		preview = a.Human()
	}
	for _, change := range plan.Changes {
		fmt.Fprintln(preview, render.Clean(change))
	}
	for _, risk := range plan.Risks {
		fmt.Fprintln(preview, render.Clean(fmt.Sprintf("! %s; this needs %s", risk.What, risk.Consent.Flag())))
	}
	a.Warn(plan.Warnings)
	switch {
	case len(plan.Changes) == 0:
		fmt.Fprintf(a.Human(), "no changes: the cluster already matches %s\n", render.Clean(request.FileName))
		return plan, nil
	case dryRun:
		fmt.Fprintf(a.Human(), "dry run: %s not applied\n", changes)
		return plan, nil
	}
	if err := request.CheckConsent(plan.Risks, console.ShellLine([]string{"drctl", "apply", "-f", path})); err != nil {
		return plan, err
	}
	if err := a.Confirm("apply " + changes); err != nil {
		return plan, err
	}
	request.DryRun, request.IfVersion = false, &plan.Version
	result, err := client.Apply(cmd.Context(), request)
	if err == nil {
		fmt.Fprintf(a.Human(), "applied %s; the topology is at version %d\n", changes, result.Version)
	}
	return result, err
}
