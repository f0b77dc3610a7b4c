package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/platform/version"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
)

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
