// Package backend is a proxy's side towards the databases: it calls their agents, and opens and uses connections to PostgreSQL.
package backend

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
)

const (
	// callTimeout allows for an agent that waits a second before it answers.
	callTimeout = 4 * time.Second
	// agentConnections is how many logins an agent is asked to check at once.
	agentConnections = 32
)

// dialer notices in about 20 s that an idle connection's other end has gone.
var dialer = net.Dialer{
	Timeout:         3 * time.Second,
	KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 2 * time.Second, Count: 5},
}

// Nodes are those that the proxy has used.
type Nodes struct {
	Credentials *pki.Credentials

	mu    sync.Mutex
	nodes map[model.MemberName]*Node
}

// Node is one database node, and what the proxy has learnt of it.
type Node struct {
	Name   model.MemberName
	Region model.RegionName
	// Heard is set whenever PostgreSQL sends anything.
	Heard atomic.Bool
	// AgentAway is set if the last call did not reach the agent.
	AgentAway atomic.Bool
	// Sessions counts those that it has or is about to get.
	Sessions atomic.Int64
	// Distance is how long the last connection took to open, and Failed when one last did not, in Unix nanoseconds.
	Distance, Failed atomic.Int64

	postgres    model.Address
	agent       *api.Peer
	credentials *pki.Credentials
	// certificate is the last one that was shown to be its PostgreSQL's.
	certificate atomic.Pointer[[]byte]
	anyCurve    atomic.Bool
	shared      singleflight.Group

	mu       sync.Mutex
	settings map[string]settingNames
}

type settingNames struct {
	occasion string
	names    api.SettingNames
}

// Get returns a node of a route.
func (n *Nodes) Get(name model.MemberName, at api.ProxyNode) *Node {
	n.mu.Lock()
	defer n.mu.Unlock()
	if node := n.nodes[name]; node != nil && node.agent.Address == at.Agent && node.postgres == at.Postgres && node.Region == at.Region {
		return node
	} else if n.nodes == nil {
		n.nodes = map[model.MemberName]*Node{}
	}
	transport := &http.Transport{
		DialContext: dialer.DialContext, TLSClientConfig: n.Credentials.ClientTLS(model.Identity{Role: model.RoleAgent, Name: name}, "http/1.1"),
		TLSHandshakeTimeout: callTimeout, IdleConnTimeout: time.Minute, DisableCompression: true,
		MaxConnsPerHost: agentConnections, MaxIdleConnsPerHost: agentConnections,
	}
	node := &Node{Name: name, Region: at.Region, postgres: at.Postgres, credentials: n.Credentials, settings: map[string]settingNames{}}
	node.agent, n.nodes[name] = api.NewPeerOver(watched{transport, node}, api.Endpoint{Name: name, Address: at.Agent}), node
	return node
}

// watched tells an agent that is away from one that answers that it is unavailable.
type watched struct {
	*http.Transport
	node *Node
}

func (w watched) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := w.Transport.RoundTrip(request)
	if !errors.Is(request.Context().Err(), context.Canceled) {
		w.node.AgentAway.Store(err != nil)
	}
	return response, err
}

// Ask calls a node's agent.
func Ask[Out, In any](ctx context.Context, n *Node, route api.Route, in In) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return api.Call[Out](ctx, n.agent, route, in)
}

// AskOnce is [Ask] for a question that many sessions have at the same moment. They share one call.
func AskOnce[Out, In any](ctx context.Context, n *Node, route api.Route, in In) (out Out, _ error) {
	question, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	call := func() (any, error) { return Ask[Out](context.WithoutCancel(ctx), n, route, in) }
	select {
	case <-ctx.Done():
		return out, ctx.Err()
	case result := <-n.shared.DoChan(route.Path+string(question), call):
		return result.Val.(Out), result.Err
	}
}

// SettingNames asks for a database's once on each occasion, such as a hold or a survey.
func (n *Node) SettingNames(ctx context.Context, database []byte, occasion string) (api.SettingNames, error) {
	n.mu.Lock()
	last := n.settings[string(database)]
	n.mu.Unlock()
	if last.occasion == occasion {
		return last.names, nil
	}
	names, err := AskOnce[api.SettingNames](ctx, n, api.RouteNodeSettingNames, api.SettingNamesQuestion{Database: database})
	if err == nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.settings[string(database)] = settingNames{occasion, names}
	}
	return names, err
}
