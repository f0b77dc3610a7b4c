package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

func removeKeptCommand(a *console.Console) *cobra.Command {
	var request model.RemoveKeptRequest
	var node string
	cmd := &cobra.Command{
		Use:   "remove-kept SERVICE [DIRECTORY...]",
		Short: "Delete the old data directories that nodes have set aside",
		Long: `Delete the data directories that a rejoin or a restore has set aside, with their
own tablespaces and WAL: all that drctl status lists, or the ones that you name.
One that may hold commits which the primary lacks needs --accept-data-loss.
A directory that is in use is never deleted.`,
		Example: "  drctl remove-kept orders --dry-run\n  drctl remove-kept orders /srv/pg/db1.kept-20260314-150926 --node db1",
		Args: func(cmd *cobra.Command, args []string) error {
			return console.ServiceArg(console.Required)(cmd, args[:min(1, len(args))])
		},
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			service, err := serviceStatus(cmd.Context(), client, console.ServiceOf(args))
			if err != nil {
				return err
			}
			if request.Directories, err = chooseKept(service, model.MemberName(node), args[1:]); err != nil {
				return err
			}
			for _, each := range service.Nodes {
				if each.Phase == "unreachable" && (node == "" || node == string(each.Name)) {
					a.Warn([]string{fmt.Sprintf("the agent of %s does not answer, so what it keeps stays", each.Name)})
				}
			}
			return removeKept(a, cmd.Context(), client, service.Name, request)
		}),
	}
	cmd.Flags().StringVar(&node, "node", "", "only those of this node")
	cmd.Flags().BoolVar(&request.AcceptDataLoss, "accept-data-loss", false, "also if they may hold commits that the primary lacks")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "list them, and delete nothing")
	return cmd
}

// chooseKept returns those of a node, or of any, that have one of some paths, or any path.
func chooseKept(service summary.ServiceStatus, node model.MemberName, paths []string) ([]model.KeptName, error) {
	if node != "" && !slices.ContainsFunc(service.Nodes, func(n summary.NodeStatus) bool { return n.Name == node }) {
		return nil, console.UsageErrorf("%s has no node %.64q", service.Name, node)
	}
	chosen := []model.KeptName{}
	for _, dir := range service.Kept {
		named := slices.ContainsFunc(paths, func(path string) bool { return filepath.Clean(path) == dir.Path })
		if (node == "" || node == dir.Node) && (len(paths) == 0 || named) {
			chosen = append(chosen, dir.Name())
		}
	}
	for _, path := range paths {
		if !slices.ContainsFunc(chosen, func(name model.KeptName) bool { return name.Path == filepath.Clean(path) }) {
			owner := cmp.Or(string(node), string(service.Name))
			return nil, console.UsageErrorf("%.200q is not a kept directory of %s; see: drctl status %s", path, owner, service.Name)
		}
	}
	return chosen, nil
}

func removeKept(
	a *console.Console, ctx context.Context, client *api.Client, name model.ServiceName, request model.RemoveKeptRequest,
) error {
	trial := request
	trial.DryRun = true
	plan, err := client.RemoveKept(ctx, name, trial)
	if err != nil {
		return err
	}
	if len(plan.Directories) == 0 {
		return a.Done(plan, "there is no kept directory to remove")
	}
	var bytes int64
	for _, dir := range plan.Directories {
		bytes += dir.Bytes
	}
	out := a.Preview()
	if request.DryRun {
		out = a.Human()
	}
	fmt.Fprintf(out, "this frees %s:\n", render.Bytes(bytes))
	render.Kept(out, plan.Directories)
	fmt.Fprintln(out)
	for _, risk := range plan.Risks {
		fmt.Fprintln(out, "needs --accept-data-loss:", render.Clean(risk))
	}
	if request.DryRun {
		return a.Done(plan, "this is a dry run; nothing was changed")
	}
	if len(plan.Risks) > 0 && !request.AcceptDataLoss {
		const why = "removing these directories may lose data for good"
		refusal := model.Refusal{Rule: model.RuleConsent, Reason: why, Details: []string{"name only the others, or add --accept-data-loss"}}
		return &model.Error{Code: model.CodeRefused, Message: why, Refusal: &refusal}
	}
	if err := a.Confirm("delete these directories for good"); err != nil {
		return err
	}
	if plan, err = client.RemoveKept(ctx, name, request); err != nil {
		return err
	}
	if err := awaitRemoval(ctx, client, name, request.Directories); err != nil {
		return err
	}
	return a.Done(plan, "removed, which freed %s", render.Bytes(bytes))
}

// awaitRemoval waits until the nodes, which must be heard from, list none of the directories.
func awaitRemoval(ctx context.Context, client *api.Client, name model.ServiceName, doomed []model.KeptName) error {
	var failure error
	err := console.Track(ctx, "the removal", "drctl status "+string(name), func(ctx context.Context) (bool, error) {
		service, err := serviceStatus(ctx, client, name)
		for _, node := range service.Nodes {
			if node.Phase == "unreachable" && slices.ContainsFunc(doomed, func(dir model.KeptName) bool { return dir.Node == node.Name }) {
				return false, model.Errorf(model.CodeUnavailable, "the agent of %s does not answer", node.Name)
			}
		}
		left := slices.DeleteFunc(service.Kept, func(dir model.KeptDir) bool { return !slices.Contains(doomed, dir.Name()) })
		if at := slices.IndexFunc(left, func(dir model.KeptDir) bool { return dir.Trouble != "" }); at >= 0 {
			failure = fmt.Errorf("%s cannot remove %s, and goes on trying: %s", left[at].Node, left[at].Path, left[at].Trouble)
		}
		return len(left) == 0 || failure != nil, err
	})
	return cmp.Or(err, failure)
}
