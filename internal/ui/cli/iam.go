package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/provider/aws/iam"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
)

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
			holders, known := map[string][]iam.Holder{"all": {iam.Servers, iam.Agents}, "servers": {iam.Servers}, "agents": {iam.Agents}}[holder]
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
