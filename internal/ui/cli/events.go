package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

func eventsCommand(a *console.Console) *cobra.Command {
	var follow bool
	var limit int
	var search string
	cmd := &cobra.Command{
		Use:   "events [SERVICE]",
		Short: "Show what has happened, oldest first",
		Long:  "Show the cluster's history, oldest first. With --json it is a list, or with\n--follow one object on each line.",
		Example: `  drctl events
  drctl events orders --limit 10 --follow
  drctl events --search "run 3"`,
		Args: console.ServiceArg(console.Optional),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			if limit < 0 {
				return console.UsageErrorf("--limit is %d; expected a number of events, or 0 for all", limit)
			}
			query := api.EventsQuery{Service: console.ServiceOf(args), Limit: limit, Search: search}
			events, err := client.Events(cmd.Context(), query)
			if err != nil {
				return err
			}
			if follow {
				return followEvents(a, cmd.Context(), client, query, events)
			}
			for _, event := range events {
				render.Event(a.Human(), event)
			}
			return a.Emit(console.OrEmpty(events))
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing events as they happen, until interrupted")
	cmd.Flags().IntVar(&limit, "limit", 50, "start with only the latest so many; 0 for all")
	cmd.Flags().StringVar(&search, "search", "", "only the events that have all these `words`, among all that are kept")
	return cmd
}

// followEvents outlasts any outage, since that is when events matter most.
func followEvents(a *console.Console, ctx context.Context, client *api.Client, query api.EventsQuery, events []model.Event) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	query.Limit, query.Wait = 0, true
	reachable := true
	for {
		for _, event := range events {
			query.After = event.Seq
			if !a.JSON {
				render.Event(a.Stdout, event)
			} else if err := json.NewEncoder(a.Stdout).Encode(event); err != nil {
				return err
			}
		}
		if len(events) == 0 {
			watch.Sleep(ctx, console.PollInterval, nil)
		}
		var err error
		switch events, err = client.Events(ctx, query); {
		case ctx.Err() != nil:
			return nil
		case err != nil && model.CodeOf(err) != model.CodeUnavailable:
			return err
		case err != nil && reachable:
			fmt.Fprintln(a.Stderr, "the cluster does not answer; still trying")
		}
		reachable = err == nil
	}
}
