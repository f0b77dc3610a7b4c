package api

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/identity/pki"
)

const (
	// electionPatience is how long a call waits for the servers to have a leader.
	electionPatience = 10 * time.Second
	pingTimeout      = 3 * time.Second
	callTimeout      = 15 * time.Second
	// EventsWait is the longest that a server holds a request for events.
	EventsWait = 2 * time.Second
)

// Ping is a server's answer to "are you there?".
type Ping struct {
	// Formed is false for a server that belongs to no cluster yet.
	Formed bool `json:"formed"`
	// Current is set while the server has an up-to-date state from a leader.
	Current bool `json:"current"`
	// NoLog is set while one that has lost its Raft log waits for a leader.
	NoLog bool `json:"no_log,omitempty"`
}

// Client calls the cluster through whichever server answers.
type Client struct {
	peers    []*Peer
	chosen   atomic.Pointer[Peer]
	readOnly bool
}

// NewClient returns a client of the given servers.
func NewClient(creds *pki.Credentials, servers map[model.MemberName]model.Address) *Client {
	return NewClientDialing(creds, servers, nil)
}

// NewClientDialing is [NewClient] with a way of its own to open connections.
func NewClientDialing(creds *pki.Credentials, servers map[model.MemberName]model.Address, dial DialFunc) *Client {
	client := new(Client)
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		client.peers = append(client.peers, NewPeer(creds, model.Identity{Role: model.RoleServer, Name: name}, servers[name], dial))
	}
	return client
}

// ReadOnly returns a client on the same connections that refuses every call but a GET.
func (c *Client) ReadOnly() *Client { return &Client{peers: c.peers, readOnly: true} }

// Close drops the client's idle connections.
func (c *Client) Close() {
	for _, peer := range c.peers {
		peer.Close()
	}
}

// choose asks every server at once, so that a dead one costs nothing, and
// takes the first that is current, or else any that answers.
func (c *Client) choose(ctx context.Context) (*Peer, error) {
	type answer struct {
		peer *Peer
		ping Ping
		err  error
	}
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	answers := make(chan answer, len(c.peers))
	ask := func(peer *Peer) {
		ping, err := Call[Ping](ctx, peer, RoutePing, Empty{})
		answers <- answer{peer, ping, err}
	}
	for _, peer := range c.peers {
		go ask(peer)
	}
	var fallback *Peer
	var logless bool
	var failures []string
	for range c.peers {
		switch a := <-answers; {
		case a.err != nil:
			failures = append(failures, a.err.Error())
		case a.ping.Current:
			return a.peer, nil
		case fallback == nil:
			fallback, logless = a.peer, a.ping.NoLog
			defer time.AfterFunc(300*time.Millisecond, cancel).Stop()
		case !a.ping.NoLog && logless:
			fallback, logless = a.peer, false
		}
	}
	if fallback != nil {
		return fallback, nil
	}
	slices.Sort(failures)
	return nil, model.Errorf(model.CodeUnavailable, "no server answers:\n  %s", strings.Join(failures, "\n  "))
}

// Do makes a call through any server, and repeats it while there is no leader or it is busy.
// Every call of the API is safe to repeat.
func Do[Out, In any](ctx context.Context, c *Client, route Route, in In) (Out, error) {
	return do[Out](ctx, c, route, in, callTimeout)
}

// read is [Do] for a request that a live server answers at once.
func read[Out any](ctx context.Context, c *Client, route Route) (Out, error) {
	return do[Out](ctx, c, route, Empty{}, pingTimeout)
}

func do[Out, In any](ctx context.Context, c *Client, route Route, in In, timeout time.Duration) (Out, error) {
	if c.readOnly && route.Method != http.MethodGet {
		return *new(Out), model.Errorf(model.CodeForbidden, "this client only reads, so it cannot %s %s", route.Method, route.Path)
	}
	if timeout > pingTimeout {
		// A server that has died since the last call would use up all the patience.
		c.chosen.Store(nil)
	}
	giveUp := time.Now().Add(electionPatience)
	for {
		peer := c.chosen.Load()
		if peer == nil {
			var err error
			if peer, err = c.choose(ctx); err != nil {
				return *new(Out), err
			}
			c.chosen.Store(peer)
		}
		callCtx, cancel := context.WithTimeout(ctx, timeout)
		out, err := Call[Out](callCtx, peer, route, in)
		cancel()
		if err == nil || model.CodeOf(err) != model.CodeUnavailable {
			return out, err
		}
		c.chosen.Store(nil)
		if time.Now().Add(model.RetryAfter(err)).After(giveUp) {
			return out, err
		}
		select {
		case <-ctx.Done():
			return out, err
		case <-time.After(max(100*time.Millisecond, model.RetryAfter(err))):
		}
	}
}

// Status returns what is true now.
func (c *Client) Status(ctx context.Context) (Status, error) {
	status, err := read[Status](ctx, c, RouteStatus)
	if status.Stale {
		// Another server may be on the majority's side of a partition.
		c.chosen.Store(nil)
	}
	return status, err
}

// Apply changes the topology.
func (c *Client) Apply(ctx context.Context, request ApplyRequest) (ApplyResult, error) {
	return Do[ApplyResult](ctx, c, RouteApply, request)
}

// Pause stops or resumes automation.
func (c *Client) Pause(ctx context.Context, request PauseRequest) error {
	_, err := Do[Empty](ctx, c, RoutePause, request)
	return err
}

// Runs lists the runs of a service, or of all if it is empty, newest first.
func (c *Client) Runs(ctx context.Context, service model.ServiceName) ([]summary.Run, error) {
	return read[[]summary.Run](ctx, c, RouteRuns.Query(url.Values{"service": {string(service)}}))
}

// Run returns one run.
func (c *Client) Run(ctx context.Context, id model.RunID) (summary.Run, error) {
	return read[summary.Run](ctx, c, RouteRun.With(strconv.FormatUint(uint64(id), 10)))
}

// Events returns the selected events.
func (c *Client) Events(ctx context.Context, query EventsQuery) ([]model.Event, error) {
	values := url.Values{
		"service": {string(query.Service)},
		"after":   {strconv.FormatUint(query.After, 10)},
		"limit":   {strconv.Itoa(query.Limit)},
		"wait":    {strconv.FormatBool(query.Wait)},
	}
	if query.Search != "" {
		values.Set("search", query.Search)
	}
	return read[[]model.Event](ctx, c, RouteEvents.Query(values))
}
