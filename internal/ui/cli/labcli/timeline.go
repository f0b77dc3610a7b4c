package labcli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/ledger"
)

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
		events = append(events, model.Event{Time: commits[0].Answered, Message: "the writer commits again, on db2 in " + string(lab.Standby)})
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
