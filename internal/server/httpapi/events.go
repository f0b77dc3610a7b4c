package httpapi

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/evidence"
	"github.com/failoverd/failoverd/internal/core/model"
)

// events holds a request that waits on the server that it came to, which sees
// each event a moment after the leader.
func (a *API) events(ctx context.Context, r api.Request[api.Empty]) ([]model.Event, error) {
	if r.HTTP.URL.Query().Get("wait") != "true" {
		return preferLeader(a, a.selectEvents)(ctx, r)
	}
	if err := a.Store.CheckCurrent(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, api.EventsWait)
	defer cancel()
	for {
		_, changed := a.Store.WatchAll()
		events, err := a.selectEvents(ctx, r)
		if err != nil || len(events) > 0 {
			return events, err
		}
		select {
		case <-ctx.Done():
			return events, nil
		case <-changed:
		}
	}
}

func (a *API) selectEvents(_ context.Context, r api.Request[api.Empty]) ([]model.Event, error) {
	current, query := a.Store.Get(), r.HTTP.URL.Query()
	service, err := serviceFilter(current, r)
	if err != nil {
		return nil, err
	}
	after, afterErr := strconv.ParseUint(cmp.Or(query.Get("after"), "0"), 10, 64)
	limit, limitErr := strconv.ParseUint(cmp.Or(query.Get("limit"), "0"), 10, 31)
	if afterErr != nil || limitErr != nil {
		return nil, model.Errorf(model.CodeInvalid, "after and limit must be whole numbers, not %q and %q",
			query.Get("after"), query.Get("limit"))
	}
	search, err := evidence.NewSearch(query.Get("search"))
	if err != nil {
		return nil, err
	}
	// The older events have holes, which a reader who goes on from a number could not tell from the start.
	events, kept := []model.Event{}, slices.Values(current.Events)
	if after == 0 {
		kept = current.AllEvents()
	}
	for event := range kept {
		if event.Seq > after && (service == "" || event.Service == service) && search.Finds(*event) {
			events = append(events, *event)
		}
	}
	if limit > 0 {
		events = events[max(0, len(events)-int(limit)):]
	}
	return events, nil
}
