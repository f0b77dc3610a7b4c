package labcli

import (
	"net"
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/resolve"
	"github.com/failoverd/failoverd/internal/lab/tickets"
)

// appCommand is how a lab starts its application.
func appCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:    "app",
		Short:  "Sell tickets in one region of a lab",
		Hidden: true,
		Args:   arguments(cobra.NoArgs),
	}
	listen := cmd.Flags().String("listen", "", "the `address` to serve HTTP on")
	servers := cmd.Flags().StringArray("dns", nil, "the `address` of one of the cluster's DNS servers")
	instances := cmd.Flags().String("instances", "", "a `file` that says 0 while the region has no capacity")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *listen == "" || len(*servers) == 0 {
			return usagef("--listen and --dns are required")
		}
		resolver := resolve.Resolver{Dial: new(net.Dialer).DialContext}
		for _, server := range *servers {
			address, err := netip.ParseAddrPort(server)
			if err != nil {
				return usagef("--dns %s: %w", server, err)
			}
			resolver.Servers = append(resolver.Servers, address)
		}
		listener, err := net.Listen("tcp", *listen)
		if err != nil {
			return err
		}
		app := tickets.App{Resolver: resolver, DatabaseName: lab.DatabaseName, DatabasePort: lab.PostgresPort, Instances: *instances}
		return app.Serve(cmd.Context(), listener)
	}
	return cmd
}

// relayCommand is how a lab delays the packets between its regions.
func relayCommand() *cobra.Command {
	return onLab(&cobra.Command{
		Use:    "relay",
		Short:  "Carry the packets of a lab that has a round trip",
		Hidden: true,
		Args:   arguments(cobra.NoArgs),
	}, func(cmd *cobra.Command, l *lab.Lab) error { return l.Network.Relay(cmd.Context()) })
}
