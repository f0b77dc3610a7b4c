package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

func readinessCommand(a *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "readiness [SERVICE]",
		Short: "Check whether a failover would work now",
		Long: `Check whether a failover would work now, say how to fix each finding, and
predict the RTO. It exits with 1 if a check fails; warnings do not count. Of a
service that is down or blocked, it says what drctl status says, and whether a
person could fail it over.`,
		Example: "  drctl readiness\n  drctl readiness orders --json",
		Args:    console.ServiceArg(console.Optional),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			services, err := client.Readiness(cmd.Context(), console.ServiceOf(args))
			if err != nil {
				return err
			}
			render.Readiness(a.Human(), services)
			ready := !slices.ContainsFunc(services, func(r summary.Readiness) bool { return !r.Ready })
			if err := a.Emit(struct {
				Ready    bool                `json:"ready"`
				Services []summary.Readiness `json:"services"`
			}{ready, services}); err != nil || ready {
				return err
			}
			return console.ErrReported
		}),
	}
}

func reportCommand(a *console.Console) *cobra.Command {
	var fromText, toText, page string
	cmd := &cobra.Command{
		Use:   "report [SERVICE]",
		Short: "Show availability, and every failover, drill and restore test",
		Long: `Show, for a period, each service's availability and error budget, its mean times
to failure and to repair, and every failover, drill and restore test against its
objectives. The history goes back 400 days.`,
		Example: `  drctl report
  drctl report orders --from "90d ago" --json
  drctl report --from 2026-01-01 --to 2026-04-01 --html q1.html`,
		Args: console.ServiceArg(console.Optional),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) (err error) {
			var from, to time.Time
			if toText != "" {
				to, err = parseBound(toText)
			}
			if from = cmp.Or(to, time.Now()).AddDate(0, 0, -30); err == nil && fromText != "" {
				from, err = parseBound(fromText)
			}
			if err != nil {
				return err
			}
			evidence, err := client.Evidence(cmd.Context(), console.ServiceOf(args), from, to)
			switch {
			case err != nil:
				return err
			case page == "-":
				return render.EvidencePage(a.Stdout, evidence)
			case page == "":
				render.Evidence(a.Human(), evidence)
			default:
				var html bytes.Buffer
				if err := render.EvidencePage(&html, evidence); err != nil {
					return err
				}
				if err := os.WriteFile(page, html.Bytes(), 0o644); err != nil {
					return err
				}
				fmt.Fprintln(a.Human(), "wrote", render.Clean(page))
			}
			return a.Emit(evidence)
		}),
	}
	cmd.Flags().StringVar(&fromText, "from", "", "the period's start: a `time`, or a date in UTC (default: 30 days before its end)")
	cmd.Flags().StringVar(&toText, "to", "", "its end, which is not part of it, as a `time` or a date (default: now)")
	cmd.Flags().StringVar(&page, "html", "", "write one self-contained page to a `file`, or with - to standard output")
	return cmd
}

// parseBound reads an end of a period. A date may be to come, as that of this quarter's end is.
func parseBound(text string) (time.Time, error) {
	if date, err := time.Parse(time.DateOnly, strings.TrimSpace(text)); err == nil {
		return date, nil
	}
	return console.ParseMoment(text, time.Now())
}

func notifyCommand(a *console.Console) *cobra.Command {
	const example = "  drctl notify test pager"
	cmd := &cobra.Command{Use: "notify", Short: "Try the channels of notifications", Example: example}
	cmd.AddCommand(&cobra.Command{
		Use:     "test CHANNEL",
		Short:   "Have the leader send a message now",
		Example: example,
		Args:    console.NameArg("channel"),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			if _, err := api.Do[api.Empty](cmd.Context(), client, api.RouteTestChannel.With(args[0]), api.Empty{}); err != nil {
				return err
			}
			return a.Done(api.Empty{}, "%s has taken the message", args[0])
		}),
	})
	return cmd
}
