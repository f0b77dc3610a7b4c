package labcli

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/tickets"
)

func upCommand() *cobra.Command {
	options := lab.Options{Detach: true, Drills: true, Proxy: true}
	cmd := &cobra.Command{
		Use:     "up",
		Short:   "Start a lab and leave it running",
		Example: "  drctl lab up\n  drctl lab up --mode manual --second-standby --backups\n  sudo drctl lab up --namespaces",
		Args:    arguments(cobra.NoArgs),
	}
	dir := dirFlag(cmd)
	clusterFlags(cmd, &options)
	mode := cmd.Flags().String("mode", string(model.Automatic), "who starts a failover: automatic, approval or manual")
	cmd.Flags().StringVar((*string)(&options.Strategy), "strategy", string(model.WarmStandby),
		"warm-standby, pilot-light, backup-restore or active-active")
	cmd.Flags().BoolVar(&options.SecondStandby, "second-standby", false, "add the standby db3")
	cmd.Flags().StringVar((*string)(&options.Durability), "durability", "",
		"async, sync or sync-strict (default sync, or async with backup-restore)")
	cmd.Flags().BoolVar(&options.Backups, "backups", false, "back the database up to two directories")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options.Dir, options.Mode = *dir, model.FailoverMode(*mode)
		if options.Mode != model.Automatic && options.Mode != model.Approval && options.Mode != model.Manual {
			return usagef("--mode is %q; it must be automatic, approval or manual", *mode)
		}
		if err := complete(&options); err != nil {
			return err
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		l, err := lab.Up(ctx, options)
		if err != nil {
			return err
		}
		return report(cmd, describe(l))
	}
	return cmd
}

// running says how to use a lab.
type running struct {
	Lab      string `json:"lab"`
	DrctlDir string `json:"drctl_dir"`
	Topology string `json:"topology"`
	// Namespace is where clients must run, if the lab has namespaces.
	Namespace string   `json:"namespace,omitempty"`
	Members   []member `json:"members"`

	lab *lab.Lab
}

type member struct {
	Name   model.MemberName `json:"name"`
	Kind   lab.Kind         `json:"kind"`
	Region model.RegionName `json:"region"`
	IP     netip.Addr       `json:"ip"`
	Log    string           `json:"log"`
}

func describe(l *lab.Lab) running {
	r := running{Lab: l.Dir, DrctlDir: l.NodeDir("admin"), Topology: l.TopologyFile(), lab: l}
	if l.Network.Isolated() {
		r.Namespace = l.ClientNamespace()
	}
	for _, m := range l.Members {
		r.Members = append(r.Members, member{m.Name, m.Kind, m.Region, l.IP(m), l.LogFile(m)})
	}
	return r
}

func (r running) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "The lab is up in %s, and %s is protected.\n\n%s\nTry:\n", r.Lab, lab.Service, regions(r.lab))
	if r.Namespace != "" {
		fmt.Fprintf(&text, "  ip netns exec %s bash\n", r.Namespace)
	}
	which := ""
	if r.Lab != defaultDir() {
		which = " --lab " + r.Lab
	}
	fmt.Fprintf(&text, "  export DRCTL_DIR=%s\n  drctl status\n  drctl ui\n  drctl readiness\n  drctl drill run quarterly\n", r.DrctlDir)
	fmt.Fprintf(&text, "  dig +short @%s -p %d %s\n", r.lab.IP(lab.S3), lab.DNSPort, lab.DatabaseName)
	fmt.Fprintf(&text, "  curl -X POST http://%s/tickets\n", r.lab.Address(lab.App2, lab.AppPort))
	fmt.Fprintf(&text, "  psql -h %s -p %d -U %s %s\n", r.lab.IP(lab.Web), lab.ProxyPort, tickets.Role, tickets.Database)
	fmt.Fprintf(&text, "  drctl lab fault kill %s%s\n  drctl lab down%[2]s", lab.Home, which)
	return text.String()
}

// regions lists each region's members, one region to a line, and last those beside the clients.
func regions(l *lab.Lab) string {
	var text strings.Builder
	for _, region := range slices.Concat(lab.Regions, []model.RegionName{lab.Outside}) {
		fmt.Fprintf(&text, "  %-9s", region)
		for _, m := range l.In(region) {
			fmt.Fprintf(&text, "   %s %s", m.Name, l.IP(m))
		}
		text.WriteString("\n")
	}
	return text.String()
}

func downCommand() *cobra.Command {
	return onLab(&cobra.Command{
		Use:     "down",
		Short:   "End a lab's processes and delete its files",
		Example: "  drctl lab down",
		Args:    arguments(cobra.NoArgs),
	}, func(cmd *cobra.Command, l *lab.Lab) error {
		_, stop := interruptible(cmd)
		defer stop()
		if err := l.Down(); err != nil {
			return err
		}
		return report(cmd, removed{l.Dir})
	})
}

type removed struct {
	Lab string `json:"removed"`
}

func (r removed) String() string { return "Removed the lab in " + r.Lab + "." }
