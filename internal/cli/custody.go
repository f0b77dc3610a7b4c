package cli

import "github.com/spf13/cobra"

func (a *app) custodyCommands() []*cobra.Command { return nil }
