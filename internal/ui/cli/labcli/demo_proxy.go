package labcli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/tickets"
)

// proxied is what the demo's ordinary client saw, through the proxy.
type proxied struct {
	SwitchoverErrors int            `json:"switchover_errors"`
	SwitchoverPause  model.Duration `json:"switchover_pause_seconds"`
	FailoverErrors   int            `json:"failover_errors"`
	Outage           model.Duration `json:"outage_seconds"`
}

func (p proxied) String() string {
	return fmt.Sprintf(`
An ordinary client, through the proxy:
  switchovers    %s; its longest pause was %.2f s
  lost region    %s; it committed again after %.2f s`,
		errorCount(p.SwitchoverErrors), p.SwitchoverPause.Std().Seconds(), errorCount(p.FailoverErrors), p.Outage.Std().Seconds())
}

func errorCount(n int) string {
	switch n {
	case 0:
		return "no error"
	case 1:
		return "1 error"
	default:
		return fmt.Sprintf("%d errors", n)
	}
}

// tour follows the ordinary client through the demo.
type tour struct {
	lab      *lab.Lab
	client   *api.Client
	story    io.Writer
	patience time.Duration
	customer tickets.Customer
	// lastRun is the latest switchover.
	lastRun model.RunID
	seen    proxied
}

// switchOverAndBack leaves the service protected, and at home.
func (t *tour) switchOverAndBack(ctx context.Context) error {
	if _, err := t.awaitCommit(ctx, time.Now()); err != nil {
		return err
	}
	fmt.Fprintf(t.story, "An ordinary client is committing through the proxy %s. It has pgx's default settings,\n"+
		"and connects again only after an error.\n\n", lab.Web.Name)
	for _, region := range []model.RegionName{lab.Standby, lab.Home} {
		began := time.Now()
		if err := t.switchOver(ctx, region); err != nil {
			return err
		}
		purchases := t.customer.Purchases(began)
		errs, pause := purchases.Errors(), purchases.Longest()
		fmt.Fprintf(t.story, "  switchover to %s: the client saw %s, and waited for %.2f s\n", region, errorCount(len(errs)), pause.Seconds())
		for _, err := range errs {
			fmt.Fprintf(t.story, "    %v\n", err)
		}
		t.seen.SwitchoverErrors += len(errs)
		t.seen.SwitchoverPause = max(t.seen.SwitchoverPause, model.Duration(pause))
	}
	fmt.Fprintln(t.story)
	return nil
}

func (t *tour) switchOver(ctx context.Context, to model.RegionName) error {
	run, err := t.client.Switchover(ctx, lab.Service, api.SwitchoverRequest{To: string(to)})
	if err != nil {
		return err
	}
	t.lastRun = run.ID
	if err := lab.Await(ctx, t.patience, "the switchover", func(ctx context.Context) (err error) {
		run, err = t.client.Run(ctx, t.lastRun)
		return errors.Join(err, lab.Unless(run.Status != model.RunRunning, "it is running"))
	}); err != nil {
		return err
	}
	if run.Status != model.RunSucceeded {
		return fmt.Errorf("the switchover to %s ended as %s: %s", to, run.Status, run.Error)
	}
	if _, err := t.awaitCommit(ctx, time.Now()); err != nil {
		return err
	}
	return t.lab.Settle(ctx)
}

// measureLoss counts from the start of a fault. Only a transaction that began once the fault was complete proves a new primary.
func (t *tour) measureLoss(ctx context.Context, fault, complete time.Time) error {
	first, err := t.awaitCommit(ctx, complete)
	t.seen.Outage, t.seen.FailoverErrors = model.Duration(first.Ended.Sub(fault)), len(t.customer.Purchases(fault).Errors())
	return err
}

func (t *tour) awaitCommit(ctx context.Context, after time.Time) (first tickets.Purchase, err error) {
	err = lab.Await(ctx, t.patience, "a commit through the proxy", func(context.Context) error {
		var found bool
		purchases := t.customer.Purchases(after)
		if first, found = purchases.CommitAfter(after); !found && len(purchases) > 0 && purchases[len(purchases)-1].Err != nil {
			return purchases[len(purchases)-1].Err
		}
		return lab.Unless(found, "the client is waiting")
	})
	return first, err
}
