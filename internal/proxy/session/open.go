package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/proxy/backend"
	"github.com/failoverd/failoverd/internal/proxy/login"
	"github.com/failoverd/failoverd/internal/proxy/routing"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

const (
	// avoidFor is how long a standby gets no sessions after one has failed to open there.
	avoidFor = 2 * time.Second
	// standbyPatience is how long a standby may take over a login before another node is tried.
	standbyPatience = 5 * time.Second
	// standInLag is how old the roles of a standby may be, if its agent checks a login for the primary.
	standInLag = 3 * time.Second
	// sameDistance is the difference below which two regions count as equally near.
	sameDistance = 10 * time.Millisecond
)

// standbyFor picks among the standbys within a lag: in the proxy's region, else the nearest, and then the one with the fewest sessions.
func (s *Session) standbyFor(table routing.Table, maxLag time.Duration) *backend.Node {
	service := table.Services[s.listener.Service]
	var nodes []*backend.Node
	for name, at := range service.Nodes {
		if !service.Readable(name, maxLag) {
			continue
		} else if node := s.set.Nodes.Get(name, at); time.Since(time.Unix(0, node.Failed.Load())) > avoidFor {
			nodes = append(nodes, node)
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	distance := func(node *backend.Node) time.Duration {
		if node.Region == table.Proxy.Region {
			return -time.Hour
		}
		return time.Duration(node.Distance.Load())
	}
	nearest := slices.MinFunc(nodes, func(a, b *backend.Node) int { return cmp.Compare(distance(a), distance(b)) })
	limit := distance(nearest) + sameDistance
	nodes = slices.DeleteFunc(nodes, func(node *backend.Node) bool { return node.Region != nearest.Region && distance(node) > limit })
	return slices.MinFunc(nodes, func(a, b *backend.Node) int { return cmp.Compare(a.Sessions.Load(), b.Sessions.Load()) })
}

// destination is nil while the session has nowhere to go.
func (s *Session) destination(table routing.Table) *backend.Node {
	if s.listener.Replica {
		if node := s.standbyFor(table, s.listener.MaxLag.Std()); node != nil {
			return node
		}
	}
	if service := table.Services[s.listener.Service]; service.Writable() {
		return s.set.Nodes.Get(service.Primary, service.Nodes[service.Primary])
	}
	return nil
}

// untilServed calls try with the session's destination until that succeeds or is refused for good. A try is cut short if the route changes.
func (s *Session) untilServed(ctx context.Context, try func(context.Context, routing.Service, *backend.Node) error) error {
	retries := backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, Multiplier: 1.5, MaxInterval: 200 * time.Millisecond}
	var last error
	for {
		table, changed := s.set.Routes.Watch()
		pause := time.Second
		if service, node := table.Services[s.listener.Service], s.destination(table); node != nil {
			tryCtx, stop := s.set.Routes.CancelWhen(ctx, func(table routing.Table) bool {
				now := table.Services[s.listener.Service]
				return node.Name == service.Primary && (now.Epoch != service.Epoch || now.Revoked)
			})
			err := try(tryCtx, service, node)
			if stop(); err == nil || s.isFinal(err) {
				return err
			} else if pause = retries.NextBackOff(); ctx.Err() == nil || last == nil {
				last = fmt.Errorf("%s: %w", node.Name, err)
			}
		}
		if !watch.Sleep(ctx, pause, changed) {
			return cmp.Or(context.Cause(s.ctx), s.waitedTooLong(last))
		} else if s.link == nil && s.client.HasLeft() {
			// Clients that give up and try again would otherwise use up max_waiting.
			return login.ErrGone
		}
	}
}

func (s *Session) isFinal(err error) bool {
	switch wire.CodeOf(err) {
	case "":
		return errors.Is(err, login.ErrGone)
	case wire.CannotConnectNow, wire.SessionEnded, wire.Crashed:
		return s.login == nil
	case wire.TooManyConnections:
		// A session that is being carried had a place, and may get one as others end.
		return s.link == nil
	}
	return true
}

func (s *Session) waitedTooLong(last error) error {
	state := cmp.Or(s.set.Routes.Get().Services[s.listener.Service].State, "the proxy has not heard of its state")
	if last != nil {
		state += fmt.Sprintf("; the last try met this: %v", last)
	}
	return wire.Fatal(wire.CannotConnectNow, "the proxy has waited %s for a primary of %s: %s", s.hold(), s.listener.Service, state)
}

// open returns a new backend, on which the client is logged in.
func (s *Session) open(ctx context.Context) (link *backend.Conn, _ error) {
	err := s.untilServed(ctx, func(ctx context.Context, service routing.Service, node *backend.Node) (err error) {
		if node.Name != service.Primary {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, standbyPatience)
			defer cancel()
		}
		node.Sessions.Add(1)
		if link, err = s.openOn(ctx, service, node); err != nil {
			if node.Sessions.Add(-1); !s.isFinal(err) {
				node.Failed.Store(time.Now().UnixNano())
			}
		}
		return err
	})
	return link, err
}

func (s *Session) openOn(ctx context.Context, service routing.Service, node *backend.Node) (*backend.Conn, error) {
	if err := s.checkLogin(ctx, service, node); err != nil {
		return nil, err
	}
	link, err := node.Open(ctx, *s.login)
	if err != nil {
		return nil, err
	}
	if node.Name != service.Primary || s.listener.Replica {
		return link, nil
	}
	if link.Epoch = service.Epoch; link.Parameters["in_hot_standby"] == "on" {
		err = errors.New("it is not promoted yet")
	} else if !s.client.Replication {
		err = link.LearnLife(ctx, service.SystemID)
	}
	if err != nil {
		link.Quit()
		return nil, err
	}
	return link, nil
}

// checkLogin has the node's agent check the client's proof, or if it has given one that it still holds.
func (s *Session) checkLogin(ctx context.Context, service routing.Service, node *backend.Node) error {
	base := api.LoginStep{Client: s.client.Who}
	if node.Name == service.Primary {
		base.Epoch = service.Epoch
	}
	check := func(step api.LoginStep) (reply api.LoginReply, err error) {
		step.Client, step.Epoch, step.StandIn = base.Client, base.Epoch, base.StandIn
		if step.Secret != nil {
			reply, err = backend.AskOnce[api.LoginReply](ctx, node, api.RouteNodeLogin, step)
		} else {
			reply, err = backend.Ask[api.LoginReply](ctx, node, api.RouteNodeLogin, step)
		}
		if reply.Refusal != nil {
			err = wire.Fatal(wire.SQLState(reply.Refusal.SQLState), "%s", reply.Refusal.Message)
		}
		return reply, err
	}
	var first api.LoginStep
	if s.login != nil {
		first.Secret = &s.login.Secret
	}
	reply, err := check(first)
	// The primary may be running with no agent. The later steps need no epoch, and so a drain cannot cut them short.
	away := base.Epoch != 0 && node.AgentAway.Load()
	base.Epoch = 0
	for _, name := range slices.Sorted(maps.Keys(service.Nodes)) {
		if away && err != nil && wire.CodeOf(err) == "" && ctx.Err() == nil && service.Readable(name, standInLag) {
			node, base.StandIn = s.set.Nodes.Get(name, service.Nodes[name]), true
			if other, otherErr := check(first); otherErr == nil || wire.CodeOf(otherErr) != "" {
				reply, err = other, otherErr
			}
		}
	}
	switch {
	case err != nil:
		return err
	case s.login == nil:
		relayed := reply.Method == api.LoginRelayed
		if reply, err = s.client.Prove(reply, check); err != nil {
			return err
		}
		s.login = &backend.Login{Parameters: s.client.Parameters, Secret: *reply.Secret, Relayed: relayed}
	case reply.Secret == nil || s.login.Relayed != (reply.Method == api.LoginRelayed):
		return wire.Fatal(wire.LoginRefused, "hba now asks user %q for another kind of login", s.client.Who.User)
	}
	s.login.Plain = reply.Plain
	return nil
}

func describe(node model.MemberName, service routing.Service) string {
	if node == service.Primary {
		return "the primary " + string(node)
	}
	return string(node)
}
