package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/ui/render"
	"github.com/failoverd/failoverd/runbooks"
)

func (a *app) runbookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "runbook",
		Short:   "List and show runbooks",
		Long:    "A runbook is the steps by which a service fails over or switches over.",
		Example: "  drctl runbook list\n  drctl runbook show failover",
	}
	cmd.AddCommand(a.runbookShowCommand(), &cobra.Command{
		Use:     "list",
		Short:   "List the built-in runbooks and the topology's",
		Example: "  drctl runbook list",
		Args:    cobra.NoArgs,
		RunE: a.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			books, err := client.Runbooks(cmd.Context())
			if err != nil {
				return err
			}
			render.Runbooks(a.human(), books)
			return a.emit(books)
		}),
	})
	return cmd
}

func (a *app) runbookShowCommand() *cobra.Command {
	var version int
	cmd := &cobra.Command{
		Use:   "show NAME",
		Short: "Print a runbook, ready to be copied",
		Long: `Print a runbook as it would stand under runbooks in the topology file. To make
your own, copy a built-in one and give it another name. Those need no cluster.`,
		Example: "  drctl runbook show failover\n  drctl runbook show careful --version 2",
		Args:    nameArg("runbook"),
	}
	show := func(book model.RunbookVersion) error {
		if !book.Applied.IsZero() {
			fmt.Fprintf(a.human(), "# version %d, applied %s by %s\n", book.Version, render.Time(book.Applied), render.Clean(book.By))
		}
		fmt.Fprint(a.human(), config.FormatRunbook(book.Runbook))
		return a.emit(book)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if book, builtin := runbooks.Builtin(args[0]); builtin && version == 0 {
			return show(model.RunbookVersion{Runbook: book})
		}
		return a.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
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
					return show(book)
				}
			}
			return model.Errorf(model.CodeNotFound, "%s has no version %d; those from %d to %d are kept", args[0], version, versions[0].Version, versions[len(versions)-1].Version)
		})(cmd, args)
	}
	cmd.Flags().IntVar(&version, "version", 0, "an earlier version (default: the latest)")
	return cmd
}

// nameArg accepts the name of one thing of some kind.
func nameArg(kind string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || !model.IsName(args[0]) {
			return fmt.Errorf("expected the name of one %s, got %.80q", kind, args)
		}
		return nil
	}
}
