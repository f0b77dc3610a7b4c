package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
	"github.com/failoverd/failoverd/runbooks"
)

func runbookCommand(a *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "runbook",
		Short:   "List and show runbooks",
		Long:    "A runbook is the steps by which a service fails over or switches over.",
		Example: "  drctl runbook list\n  drctl runbook show failover",
	}
	cmd.AddCommand(runbookShowCommand(a), &cobra.Command{
		Use:     "list",
		Short:   "List the built-in runbooks and the topology's",
		Example: "  drctl runbook list",
		Args:    cobra.NoArgs,
		RunE:    show(a, (*api.Client).Runbooks, render.Runbooks),
	})
	return cmd
}

func runbookShowCommand(a *console.Console) *cobra.Command {
	var version int
	cmd := &cobra.Command{
		Use:   "show NAME",
		Short: "Print a runbook, ready to be copied",
		Long: `Print a runbook as it would stand under runbooks in the topology file. To make
your own, copy a built-in one and give it another name. Those need no cluster.`,
		Example: "  drctl runbook show failover\n  drctl runbook show careful --version 2",
		Args:    console.NameArg("runbook"),
	}
	write := func(book model.RunbookVersion) error {
		if !book.Applied.IsZero() {
			fmt.Fprintf(a.Human(), "# version %d, applied %s by %s\n", book.Version, render.Time(book.Applied), render.Clean(book.By))
		}
		fmt.Fprint(a.Human(), config.FormatRunbook(book.Runbook))
		return a.Emit(book)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if book, builtin := runbooks.Builtin(args[0]); builtin && version == 0 {
			return write(model.RunbookVersion{Runbook: book})
		}
		return a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			books, err := client.Runbooks(cmd.Context())
			if err != nil {
				return err
			}
			at := slices.IndexFunc(books, func(b api.RunbookInfo) bool { return string(b.Name) == args[0] && len(b.Versions) > 0 })
			if at < 0 {
				return model.Errorf(model.CodeNotFound, "there is no runbook %q; see: drctl runbook list", args[0])
			}
			versions := books[at].Versions
			for _, book := range slices.Backward(versions) {
				if version == 0 || book.Version == version {
					return write(book)
				}
			}
			return model.Errorf(model.CodeNotFound, "%s has no version %d; those from %d to %d are kept",
				args[0], version, versions[0].Version, versions[len(versions)-1].Version)
		})(cmd, args)
	}
	cmd.Flags().IntVar(&version, "version", 0, "an earlier version (default: the latest)")
	return cmd
}
