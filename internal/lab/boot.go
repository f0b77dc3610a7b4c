package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/lab/tickets"
)

const (
	bootTimeout = 90 * time.Second
	// elections bounds the tries to place the leader, which each succeed half the time.
	elections = 20
)

// Client returns a client [Outside] with the admin's certificate. It calls the
// given servers, or any if none is given.
func (l *Lab) Client(servers ...Member) (*api.Client, error) {
	dir, err := nodedir.Open(l.NodeDir("admin"))
	if err != nil {
		return nil, err
	}
	addresses := dir.Servers
	if len(servers) > 0 {
		addresses = map[model.MemberName]model.Address{}
		for _, server := range servers {
			addresses[server.Name] = dir.Servers[server.Name]
		}
	}
	return api.NewClientDialing(dir.Credentials, addresses, l.Dialer(Outside)), nil
}

// Boot starts every member and returns once the service is protected, has its
// tables, and has its leader where the options want it.
func (l *Lab) Boot(ctx context.Context) error {
	if _, err := l.RunPostgresTool(ctx, DB1, "psql", "--version"); err != nil {
		return fmt.Errorf("the lab's unprivileged user must be able to reach %s and %s: %w", l.Postgres, l.Dir, err)
	}
	if err := l.Start(l.Members...); err != nil {
		return err
	}
	if err := l.Apply(ctx); err != nil {
		return err
	}
	if err := l.placeLeader(ctx); err != nil {
		return err
	}
	if err := l.Settle(ctx); err != nil {
		return err
	}
	if _, err := l.SQL(ctx, DB1, tickets.Schema); err != nil {
		return err
	}
	if err := l.AwaitProxy(ctx); err != nil {
		return err
	}
	return l.awaitRunning(ctx, "every database to have the application's tables", func(ctx context.Context) error {
		var errs []error
		for _, node := range l.Of(Agent) {
			if node == DB1 || l.Strategy != model.BackupRestore {
				_, err := l.Rows(ctx, node)
				errs = append(errs, err)
			}
		}
		return errors.Join(errs...)
	})
}

// Apply applies the topology file, as soon as the cluster has formed.
func (l *Lab) Apply(ctx context.Context) error {
	file, err := os.ReadFile(l.TopologyFile())
	if err != nil {
		return err
	}
	client, err := l.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	return l.awaitRunning(ctx, "the cluster to take the topology", func(ctx context.Context) error {
		_, err := client.Apply(ctx, api.ApplyRequest{FileName: l.TopologyFile(), File: file})
		if err != nil && model.CodeOf(err) != model.CodeUnavailable {
			return permanentError{err}
		}
		return err
	})
}

// Settle waits until every member runs, every server is up to date and
// [Service] is protected.
func (l *Lab) Settle(ctx context.Context) error {
	return l.awaitStatus(ctx, string(Service)+" to be protected", func(status api.Status) error {
		for _, service := range status.Services {
			if service.Name == Service {
				// With two regions, only the servers' places keep it from being so.
				asGood := len(l.In(Witness)) == 0 && strings.HasPrefix(service.Reason, "losing ") && service.Nodes[1].Lag != nil
				return Unless(service.State == model.Protected || asGood, fmt.Sprintf("it is %s: %s", service.State, service.Reason))
			}
		}
		return errors.New("the cluster has no such service")
	})
}

// awaitStatus waits until every server gives a current status that check accepts.
func (l *Lab) awaitStatus(ctx context.Context, what string, check func(api.Status) error) error {
	var clients []*api.Client
	for _, server := range l.Of(Server) {
		client, err := l.Client(server)
		if err != nil {
			return err
		}
		defer client.Close()
		clients = append(clients, client)
	}
	return l.awaitRunning(ctx, what, func(ctx context.Context) error {
		for _, client := range clients {
			ping, err := api.Do[api.Ping](ctx, client, api.RoutePing, api.Empty{})
			if err != nil {
				return err
			}
			status, err := client.Status(ctx)
			if err != nil {
				return err
			}
			if !ping.Current || status.Stale || slices.ContainsFunc(status.Servers, func(s api.ServerStatus) bool { return !s.Up }) {
				return errors.New("a server is not yet up to date")
			}
			if err := check(status); err != nil {
				return err
			}
		}
		return nil
	})
}

// awaitRunning is [Await] that gives up as soon as a member has ended.
func (l *Lab) awaitRunning(ctx context.Context, what string, check func(context.Context) error) error {
	return Await(ctx, bootTimeout, what, func(ctx context.Context) error {
		for _, m := range l.Members {
			if l.Ended(m) {
				return permanentError{fmt.Errorf("%s has ended; its log is %s", m.Name, l.LogFile(m))}
			}
		}
		return check(ctx)
	})
}

// Leader waits for the given servers, or any, to have a leader among them.
func (l *Lab) Leader(ctx context.Context, among ...Member) (leader Member, err error) {
	if len(among) == 0 {
		among = l.Of(Server)
	}
	client, err := l.Client(among...)
	if err != nil {
		return leader, err
	}
	defer client.Close()
	err = Await(ctx, bootTimeout, "a leader", func(ctx context.Context) error {
		status, err := client.Status(ctx)
		if err != nil {
			return err
		}
		leader, _ = l.Member(status.Leader)
		return Unless(!status.Stale && slices.Contains(among, leader), "there is none")
	})
	return leader, err
}

// ServersBut lists the other servers.
func (l *Lab) ServersBut(server Member) []Member {
	return slices.DeleteFunc(l.Of(Server), func(m Member) bool { return m == server })
}

// placeLeader holds elections until the right server wins one.
func (l *Lab) placeLeader(ctx context.Context) error {
	for range elections {
		if err := l.awaitStatus(ctx, "every server to be up to date", func(api.Status) error { return nil }); err != nil {
			return err
		}
		leader, err := l.Leader(ctx)
		if err != nil || l.leader == LeaderAnywhere || (leader.Region == Home) == (l.leader == LeaderAtHome) {
			return err
		}
		if err := l.Kill(leader.Part(Server)); err != nil {
			return err
		}
		if _, err := l.Leader(ctx, l.ServersBut(leader)...); err != nil {
			return err
		}
		if err := l.Start(leader); err != nil {
			return err
		}
	}
	return fmt.Errorf("%d elections did not put the leader where it was wanted", elections)
}
