//go:build linux

package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/platform/version"
)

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
