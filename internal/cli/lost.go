package cli

import "github.com/spf13/cobra"

func (a *app) lostCommands() []*cobra.Command { return nil }
