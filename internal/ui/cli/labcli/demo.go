package labcli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/ledger"
)

// demoCommits is how many commits the demo waits for on each primary.
const demoCommits = 50

func demoCommand() *cobra.Command {
	options := lab.Options{Proxy: true}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Kill a region and watch the database fail over",
		Long: `Start a lab, and switch its database over and back under an ordinary client of
the proxy. Then kill the region that holds the primary, and show the failover as
it happens. The outage, lost commits and overlap at the end come from a writer's
own ledger. The demo fails if a commit is lost, or if the client sees an error in
a switchover. The lab is removed afterwards, also on Ctrl-C.`,
		Example: "  drctl lab demo\n  drctl lab demo --lease 2s --json",
		Args:    arguments(cobra.NoArgs),
	}
	clusterFlags(cmd, &options)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := complete(&options); err != nil {
			return err
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		story := cmd.OutOrStdout()
		if wantsJSON(cmd) {
			story = cmd.ErrOrStderr()
		}

		fmt.Fprintf(story, "Starting three regions, with real PostgreSQL and a lease of %s.\n", options.Lease)
		l, err := lab.Up(ctx, options)
		if err != nil {
			return err
		}
		fmt.Fprintf(story, "\n%s\n", regions(l))
		result, err := demonstrate(ctx, l, story)
		if err == nil {
			err = errors.Join(report(cmd, result),
				lab.Unless(result.Lost == 0, "acknowledged commits were lost"),
				lab.Unless(result.Overlap == 0, "two databases took writes at once"),
				lab.Unless(result.Proxied.SwitchoverErrors == 0, "the proxy's client saw an error in a switchover"))
		} else if ctx.Err() == nil {
			err = fmt.Errorf("%w\n%s", err, l.LogTails(5))
		}
		return errors.Join(err, l.Down())
	}
	return cmd
}

func demonstrate(ctx context.Context, l *lab.Lab, story io.Writer) (outcome, error) {
	client, err := l.Client(lab.S2, lab.S3)
	if err != nil {
		return outcome{}, err
	}
	defer client.Close()
	patience := l.Lease.Std() + 30*time.Second

	visit := tour{lab: l, client: client, story: story, patience: patience}
	stop, err := visit.customer.Start(ctx, l.Dialer(lab.Outside), l.ProxyAddress(lab.ProxyPort))
	if err != nil {
		return outcome{}, err
	}
	defer stop()
	if err := visit.switchOverAndBack(ctx); err != nil {
		return outcome{}, err
	}

	book := ledger.New()
	defer l.Writer().Start(book)()
	// This one ignores DNS, so it would notice an old primary that lived on.
	defer l.PinnedWriter(lab.DB1).Start(book)()
	committed := func(node lab.Member) error {
		return lab.Unless(len(book.Entries().Acknowledged().On(node.Name)) >= demoCommits, "it has acknowledged too few")
	}
	if err := lab.Await(ctx, patience, "commits on db1", func(context.Context) error { return committed(lab.DB1) }); err != nil {
		return outcome{}, err
	}
	fmt.Fprintf(story,
		"%s is protected. Writers are committing on db1, which %s names.\nEach commit waits for db2, as it does by default.\n\n",
		lab.Service, lab.DatabaseName)

	line := timeline{out: story, client: client, book: book}
	if err := line.skipHistory(ctx); err != nil {
		return outcome{}, err
	}
	if line.fault, err = l.KillRegion(lab.Home); err != nil {
		return outcome{}, err
	}
	gone := time.Now()
	line.print(line.fault, fmt.Sprintf("%s is gone: its server, its database and its application", lab.Home))
	err = lab.Await(ctx, patience, "the failover", func(ctx context.Context) error {
		ended := runEnded(ctx, client, visit.lastRun)
		return errors.Join(ended, line.advance(ctx), committed(lab.DB2))
	})
	if err != nil {
		return outcome{}, err
	}
	if err := visit.measureLoss(ctx, line.fault, gone); err != nil {
		return outcome{}, err
	}
	verdict, err := l.Judge(ctx, book.Entries(), line.fault)
	return outcome{
		From: verdict.From, To: verdict.To, Lease: l.Lease, Commits: verdict.Commits, Lost: len(verdict.Lost),
		Outage: model.Duration(verdict.Outage), Overlap: model.Duration(verdict.Overlap), Proxied: visit.seen,
	}, err
}

func runEnded(ctx context.Context, client *api.Client, after model.RunID) error {
	runs, err := client.Runs(ctx, lab.Service)
	if err != nil {
		return err
	}
	return lab.Unless(len(runs) > 0 && runs[0].ID > after && runs[0].Status != model.RunRunning, "no run has ended")
}

// outcome is the ledger's verdict on the demo.
type outcome struct {
	From    model.MemberName `json:"from"`
	To      model.MemberName `json:"to"`
	Lease   model.Duration   `json:"lease_seconds"`
	Outage  model.Duration   `json:"outage_seconds"`
	Commits int              `json:"acknowledged_commits"`
	Lost    int              `json:"lost_commits"`
	Overlap model.Duration   `json:"overlap_seconds"`
	Proxied proxied          `json:"proxy_client"`
}

func (o outcome) String() string {
	overlap := fmt.Sprintf("none: %s's last commit came before %s's first", o.From, o.To)
	if o.Overlap > 0 {
		overlap = fmt.Sprintf("%s in which both %s and %s took writes", o.Overlap, o.From, o.To)
	}
	return fmt.Sprintf(`
From the writers' ledger:
  outage         %.2f s from the loss of the region to the first commit on %s (the lease is %s)
  lost commits   %d of %d acknowledged
  overlap        %s
%s`, o.Outage.Std().Seconds(), o.To, o.Lease, o.Lost, o.Commits, overlap, o.Proxied)
}

// timeline prints the cluster's events and the writer's recovery as they
// happen, timed from a fault.
type timeline struct {
	out    io.Writer
	client *api.Client
	book   *ledger.Ledger
	fault  time.Time

	lastEvent uint64
	resumed   bool
}

func (t *timeline) skipHistory(ctx context.Context) error {
	events, err := t.client.Events(ctx, api.EventsQuery{Limit: 1})
	for _, event := range events {
		t.lastEvent = event.Seq
	}
	return err
}

// advance prints what has happened since it was last called.
func (t *timeline) advance(ctx context.Context) error {
	events, err := t.client.Events(ctx, api.EventsQuery{After: t.lastEvent})
	if err != nil {
		return err
	}
	for _, event := range events {
		t.lastEvent = event.Seq
	}
	if commits := t.book.Entries().Acknowledged().On(lab.DB2.Name); len(commits) > 0 && !t.resumed {
		t.resumed = true
		again := "the writer commits again, on db2 in " + string(lab.Standby)
		events = append(events, model.Event{Time: commits[0].Answered, Message: again})
		slices.SortStableFunc(events, func(a, b model.Event) int { return a.Time.Compare(b.Time) })
	}
	for _, event := range events {
		t.print(event.Time, event.Message)
	}
	return nil
}

func (t *timeline) print(at time.Time, message string) {
	fmt.Fprintf(t.out, "  %+6.2f s  %s\n", at.Sub(t.fault).Seconds(), message)
}
