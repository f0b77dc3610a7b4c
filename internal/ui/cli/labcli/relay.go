package labcli

import (
	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/lab"
)

// relayCommand is how a lab delays the packets between its regions.
func relayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:    "relay",
		Short:  "Carry the packets of a lab that has a round trip",
		Hidden: true,
		Args:   arguments(cobra.NoArgs),
	}
	dir := dirFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		l, err := lab.Open(*dir)
		if err != nil {
			return err
		}
		return l.Network.Relay(cmd.Context())
	}
	return cmd
}
