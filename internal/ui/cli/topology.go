package cli

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/review"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/provider/aws/iam"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

func validateCommand(a *console.Console) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "validate -f FILE",
		Short: "Check a topology file without a cluster",
		Long:  "Check a topology file. Every error is shown with its line, and what is allowed\nbut weak is shown as a warning.",
		Example: `  drctl validate -f failoverd.yaml
  drctl validate -f failoverd.yaml --json    # with every default filled in`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			file, err := a.ReadTopology(path)
			if err != nil {
				return err
			}
			t := file.Topology
			a.Warn(review.Warnings(t))
			fmt.Fprintf(a.Human(), "%s is valid: cluster %s has %s, %s and %s\n", render.Clean(file.Name), t.Cluster,
				render.Count(len(t.Regions), "region"), render.Count(len(t.Servers), "server"), render.Count(len(t.Services), "service"))
			return a.Emit(struct {
				Valid    bool           `json:"valid"`
				Warnings []string       `json:"warnings"`
				Topology model.Topology `json:"topology"`
			}{true, console.OrEmpty(review.Warnings(t)), t})
		},
	}
	console.FileFlag(cmd, &path)
	return cmd
}

func initCommand(a *console.Console) *cobra.Command {
	var path, out, keyFile string
	var lifetime time.Duration
	cmd := &cobra.Command{
		Use:   "init [-f FILE --out DIR]",
		Short: "Write a starter file, or make a directory for each server, node, proxy and person",
		Long: `With no flags and no failoverd.yaml here, write a commented starter of that
name, and its schema for editors.

With a file, make a directory for each server, agent and proxy, to be copied to
its host, and one each for the roles admin, operator and viewer. A proxy's may be
copied to any number of hosts. Only admin holds the key of the cluster's
certificate authority. Servers, agents and proxies renew their own certificates.

Keep a copy of admin/backup.key away from the cluster: no backup can be restored
without it. Besides admin, only the nodes that run restore tests get it.

Run init again after adding a member, changing an address or choosing a node for
restore tests. It keeps the authority, every key and all state.

To rebuild a lost cluster from its repositories, give its key in --backup-key.`,
		Example: `  drctl init
  drctl init -f failoverd.yaml --out nodes
  drctl init -f failoverd.yaml --out nodes --backup-key backup.key`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if wantsStarter(cmd) {
				return writeStarter(a)
			}
			file, err := a.ReadTopology(path)
			if err != nil {
				return err
			}
			if out == "" {
				return console.UsageErrorf("--out is empty; expected a directory, such as nodes")
			}
			if cmd.Flags().Changed("certificate-lifetime") && (lifetime < pki.MinLifetime || lifetime > pki.MemberLifetime) {
				return console.UsageErrorf("--certificate-lifetime is %s; expected %s to %.0fh",
					lifetime, pki.MinLifetime, pki.MemberLifetime.Hours())
			}
			options := nodedir.Options{Lifetime: lifetime}
			if err := console.RefuseEmptyFlags(cmd, "backup-key"); err != nil {
				return err
			} else if keyFile != "" {
				if options.BackupKey, err = nodedir.ReadBackupKey(keyFile); err != nil {
					return console.UsageErrorf("cannot read --backup-key: %v", err)
				} else if !options.BackupKey.CanRead() {
					return console.UsageErrorf("%s is only a public key; expected the backup.key of the lost cluster's admin", keyFile)
				}
			}
			result, err := nodedir.Init(file.Topology, out, options)
			if err != nil {
				return console.UsageErrorf("%v", err)
			}
			a.Warn(review.Warnings(file.Topology))
			rows := [][]string{{"DIRECTORY", "ROLE", "CHANGE"}}
			for _, entry := range result.Dirs {
				rows = append(rows, []string{entry.Path, string(entry.Role), string(entry.Change)})
			}
			render.Table(a.Human(), "", rows)
			fmt.Fprintf(a.Human(), "\nKeep a copy of %s safe, away from the cluster and its repositories.\n"+
				"With it a backup can be restored when all else is lost; without it none can.\n", render.Clean(result.BackupKey))
			if len(file.Topology.Proxies) > 0 {
				fmt.Fprint(a.Human(), "\nCopy a proxy's directory to every host whose applications use it, and start\n"+
					"its systemd unit there, or \"failoverd proxy --dir DIR\". Any number of copies may run.\n")
			}
			fmt.Fprintf(a.Human(), "\nCopy each server's and agent's directory to its host, check it there with\n"+
				"\"drctl doctor --dir DIR -f FILE\", and start its systemd unit, or\n"+
				"\"failoverd server --dir DIR\" or \"failoverd agent --dir DIR\". Then:\n  export DRCTL_DIR=%s\n  drctl apply -f %s\n",
				render.Clean(filepath.Join(out, "admin")), render.Clean(path))
			return a.Emit(result)
		},
	}
	console.FileFlag(cmd, &path)
	cmd.Flags().StringVar(&out, "out", "nodes", "the directory to make them in")
	cmd.Flags().StringVar(&keyFile, "backup-key", "", "go on with the repositories that were written under the key in this `file`")
	cmd.Flags().DurationVar(&lifetime, "certificate-lifetime",
		0, "how long a server's or agent's certificate lasts, such as 168h (default as before, or 90 days)")
	return cmd
}

func iamPolicyCommand(a *console.Console) *cobra.Command {
	var path, holder, role string
	cmd := &cobra.Command{
		Use:   "iam-policy -f FILE",
		Short: "Print the least IAM policy that a topology needs",
		Long: `Print the least IAM policy that a topology needs, as JSON. Servers drive DNS,
capacity, fencers and managed databases; agents reach only repositories. What is
done through a role goes in that role's own policy, which --role prints.`,
		Example: `  drctl iam-policy -f failoverd.yaml
  drctl iam-policy -f failoverd.yaml --for agents
  drctl iam-policy -f failoverd.yaml --role arn:aws:iam::123456789012:role/dns`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			holders, known := map[string][]iam.Holder{
				"all": {iam.Servers, iam.Agents}, "servers": {iam.Servers}, "agents": {iam.Agents},
			}[holder]
			if !known {
				return console.UsageErrorf("--for is %.80q; expected servers, agents or all", holder)
			}
			file, err := a.ReadTopology(path)
			if err != nil {
				return err
			}
			policies := iam.Policies(file.Topology, holders...)
			policy, needed := policies[role]
			if !needed {
				return model.Errorf(model.CodeNotFound, "%s has no call to AWS%s%s",
					file.Name, strings.TrimSuffix(" for "+holder, " for all"), strings.TrimSuffix(" through "+role, " through "))
			}
			for _, other := range slices.Sorted(maps.Keys(policies)) {
				if role == "" && other != "" {
					a.Warn([]string{"a role has a policy of its own; to print it, add: --role " + other})
				}
			}
			a.JSON = true
			return a.Emit(policy)
		},
	}
	console.FileFlag(cmd, &path)
	cmd.Flags().StringVar(&holder, "for", "all", "whose policy: servers, agents or all")
	cmd.Flags().StringVar(&role, "role", "", "print the policy of the role with this `ARN`")
	return cmd
}
