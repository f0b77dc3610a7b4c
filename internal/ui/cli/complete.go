package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// completionPatience is how long a person at a shell will wait for the cluster.
const completionPatience = time.Second

// lookup asks the cluster what could come next. A completion may have a description after a tab.
type lookup func(ctx context.Context, client *api.Client, args []string) []cobra.Completion

// addCompletions teaches a command, and all below it, to complete its argument and its flags.
func addCompletions(a *console.Console, cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		addCompletions(a, child)
	}
	path := strings.TrimPrefix(cmd.CommandPath(), "drctl ")
	argument := map[string]lookup{
		"run show": runIDs(""), "run retry": runIDs(model.RunFailed), "run approve": runIDs(model.RunRunning), "run abort": runIDs(""),
		"backup show": jobIDs, "backup cancel": jobIDs, "drill run": drillNames, "runbook show": runbookNames,
	}[path]
	if strings.Contains(cmd.Use, "SERVICE") {
		argument = serviceNames
	}
	switch {
	case argument != nil:
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return asking(a, argument)(cmd, args, typed)
		}
	case cmd.ValidArgsFunction == nil && !strings.HasSuffix(cmd.Use, " FILE") && !strings.HasSuffix(cmd.Use, " DIR"):
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}

	directories := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	flags := map[string]cobra.CompletionFunc{
		"dir": directories, "into": directories, "region": asking(a, regionNames), "runbook": asking(a, runbookNames),
		"file":     cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
		"override": fixed(model.RuleCooldown, model.RuleAllDown, model.RuleRPO),
	}
	switch path {
	case "failover", "switchover":
		flags["to"] = asking(a, targets)
	case "wait":
		flags["for"] = fixed(model.ServiceStates...)
	case "iam-policy":
		flags["for"] = fixed("servers", "agents", "all")
	case "credentials issue":
		flags["role"] = fixed("operator", "viewer")
	}
	for name, complete := range flags {
		// This fails, as it should, for a flag that the command lacks.
		_ = cmd.RegisterFlagCompletionFunc(name, complete)
	}
}

func fixed[T ~string](options ...T) cobra.CompletionFunc {
	return cobra.FixedCompletions(completions(options, func(option T) string { return string(option) }), cobra.ShellCompDirectiveNoFileComp)
}

// asking completes from the cluster, and offers nothing if that cannot be had at once.
func asking(a *console.Console, find lookup) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		dir, err := a.OpenDir()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		client := api.NewClient(dir.Credentials, dir.Servers)
		defer client.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
		defer cancel()
		return slices.DeleteFunc(find(ctx, client, args), func(option string) bool { return !strings.HasPrefix(option, typed) }),
			cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func completions[T any](items []T, word func(T) cobra.Completion) (all []cobra.Completion) {
	for _, item := range items {
		all = append(all, word(item))
	}
	return all
}

func described[T ~string](name T, description string) cobra.Completion {
	return cobra.CompletionWithDesc(render.Clean(string(name)), render.Clean(description))
}

func serviceNames(ctx context.Context, client *api.Client, _ []string) []cobra.Completion {
	status, _ := client.Status(ctx)
	return completions(status.Services, func(s summary.ServiceStatus) string { return described(s.Name, string(s.State)) })
}

func regionNames(ctx context.Context, client *api.Client, _ []string) []cobra.Completion {
	status, _ := client.Status(ctx)
	return regionsOf(status.Services)
}

func regionsOf(services []summary.ServiceStatus) (all []cobra.Completion) {
	add := func(region model.RegionName) { all = append(all, described(region, "region")) }
	for _, service := range services {
		for _, region := range service.Regions {
			add(region.Name)
		}
		for _, node := range service.Nodes {
			add(node.Region)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// targets are the regions and nodes of the service that has been named, or with none all regions.
func targets(ctx context.Context, client *api.Client, args []string) []cobra.Completion {
	if len(args) == 0 {
		return regionNames(ctx, client, args)
	}
	status, _ := client.Status(ctx)
	service, _ := findService(status, console.ServiceOf(args))
	return append(regionsOf([]summary.ServiceStatus{service}),
		completions(service.Nodes, func(n summary.NodeStatus) string { return described(n.Name, n.Role+" in "+string(n.Region)) })...)
}

// runIDs offers the runs with a status, or all.
func runIDs(status model.RunStatus) lookup {
	return func(ctx context.Context, client *api.Client, _ []string) []cobra.Completion {
		runs, _ := client.Runs(ctx, "")
		runs = slices.DeleteFunc(runs, func(run summary.Run) bool { return status != "" && run.Status != status })
		return completions(runs, func(run summary.Run) string {
			return described(fmt.Sprint(run.ID), fmt.Sprintf("%s of %s, %s", run.Runbook, run.Service, run.Status))
		})
	}
}

func jobIDs(ctx context.Context, client *api.Client, _ []string) []cobra.Completion {
	jobs, _ := client.Jobs(ctx, "")
	return completions(jobs, func(job model.Job) string {
		return described(fmt.Sprint(job.ID), fmt.Sprintf("%s of %s, %s", job.Kind, job.Service, job.Status))
	})
}

func drillNames(ctx context.Context, client *api.Client, _ []string) []cobra.Completion {
	drills, _ := client.Drills(ctx)
	return completions(drills, func(d api.DrillStatus) string { return described(d.Name, fmt.Sprintf("%s of %s", d.Depth, d.Service)) })
}

func runbookNames(ctx context.Context, client *api.Client, _ []string) []cobra.Completion {
	books, _ := client.Runbooks(ctx)
	return completions(books, func(book api.RunbookInfo) string { return described(book.Name, "runbook") })
}
