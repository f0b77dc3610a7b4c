package api

import (
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

var proxies = []model.Role{model.RoleProxy}

// The routes that a proxy calls, on every server.
var (
	// RouteProxyOrders answers as soon as the orders' tag is not the one asked with, and otherwise after [ProxyWait].
	RouteProxyOrders = Route{"POST", "/v1/proxy/orders", proxies}
	// RouteProxyReport is called every [ProxyWait], and at once when a hold's or a run's counts change.
	RouteProxyReport = Route{"POST", "/v1/proxy/report", proxies}
	RouteProxyAnswer = Route{"POST", "/v1/proxy/answer", proxies}
)

const (
	// ProxyWait is the longest that a proxy and a server go without a word.
	ProxyWait = time.Second
	// SurveyWait is how long a proxy waits for a session to leave its transaction, before it answers a survey without examining it.
	SurveyWait = 500 * time.Millisecond
)

// ProxyQuestion asks for a proxy's orders.
type ProxyQuestion struct {
	Tag string `json:"tag"`
}

// ProxyOrders are all that one server has to tell a proxy.
type ProxyOrders struct {
	// Tag changes with everything but the routes' lags and states.
	Tag string `json:"tag"`
	// Current is set if the server has an up-to-date state from a leader.
	Current bool `json:"current"`
	// Topology is the version from which Proxy and Servers come.
	Topology uint64                             `json:"topology"`
	Proxy    model.Proxy                        `json:"proxy"`
	Servers  map[model.MemberName]model.Address `json:"servers"`
	Routes   map[model.ServiceName]ProxyRoute   `json:"routes"`
	// Holds and Surveys are not replicated. They count only while the server that gave them repeats them.
	Holds   []ProxyHold   `json:"holds,omitempty"`
	Surveys []ProxySurvey `json:"surveys,omitempty"`
}

// ProxyRoute says who serves a service. Proxies store it, so its JSON is a stored format.
type ProxyRoute struct {
	SystemID wal.SystemID  `json:"system_id,omitempty"`
	Epoch    fencing.Epoch `json:"epoch"`
	// Version orders the routes of one epoch.
	Version uint64           `json:"version"`
	Primary model.MemberName `json:"primary,omitempty"`
	Revoked bool             `json:"revoked,omitempty"`
	// Draining is the run for which the primary stops.
	Draining model.RunID                    `json:"draining,omitempty"`
	Lease    model.Duration                 `json:"lease_seconds"`
	Nodes    map[model.MemberName]ProxyNode `json:"nodes"`
	// State is the service's state and its reason, for a client that has waited too long.
	State string `json:"state,omitempty"`
}

// ProxyNode is a database node.
type ProxyNode struct {
	Region   model.RegionName `json:"region"`
	Agent    model.Address    `json:"agent"`
	Postgres model.Address    `json:"postgres"`
	// Lag is set for a running standby in the primary's history, and says how far behind its reads are.
	Lag *model.Duration `json:"lag_seconds,omitempty"`
}

// RouteOf is the route that an assignment implies, with no lags and no state.
func RouteOf(a model.Assignment) ProxyRoute {
	route := ProxyRoute{
		SystemID: a.SystemID, Epoch: a.Epoch, Version: a.Version, Primary: a.Holder, Revoked: a.Epoch > 0 && a.Revoked >= a.Epoch,
		Draining: a.Draining, Lease: a.Failover.Lease, Nodes: map[model.MemberName]ProxyNode{},
	}
	for name, node := range a.Database.Nodes {
		route.Nodes[name] = ProxyNode{Region: node.Region, Agent: node.Address, Postgres: node.Postgres}
	}
	return route
}

// ProxyHold has a proxy hold the sessions on a node, which a run is about to stop.
type ProxyHold struct {
	Run     model.RunID       `json:"run"`
	Service model.ServiceName `json:"service"`
	Node    model.MemberName  `json:"node"`
	// Round tells apart two stops of one node in one run.
	Round string `json:"round,omitempty"`
}

// ProxySurvey asks a proxy for its sessions of a service.
type ProxySurvey struct {
	ID      string            `json:"id"`
	Service model.ServiceName `json:"service"`
	// Examine has it ask each session's backend what a move would have to carry.
	Examine bool `json:"examine,omitempty"`
}

// ProxyCopy is one running process of a proxy.
type ProxyCopy struct {
	// ID is random, and new at each start.
	ID   string `json:"id"`
	Host string `json:"host"`
}

// ProxyReport is what one copy says of itself.
type ProxyReport struct {
	Copy    ProxyCopy `json:"copy"`
	Version string    `json:"version"`
	// Leaving is set once it takes no new clients, and only waits for its sessions to finish.
	Leaving bool `json:"leaving,omitempty"`
	// Troubles are things that a person should see to, such as an address on which it cannot listen.
	Troubles []string                        `json:"troubles,omitempty"`
	Services map[model.ServiceName]ProxyLoad `json:"services"`
	// Ready are the holds under which no session is in a transaction any more.
	Ready []ProxyHold `json:"ready,omitempty"`
	// Runs says what the latest planned runs did to its sessions.
	Runs map[model.RunID]SessionTally `json:"runs,omitempty"`
}

// ProxyLoad is a copy's clients of one service.
type ProxyLoad struct {
	// Epoch is the one that it follows.
	Epoch    fencing.Epoch `json:"epoch"`
	Sessions int           `json:"sessions"`
	// Waiting clients have yet to get a session.
	Waiting int `json:"waiting"`
}

// SessionTally counts the sessions that a run has touched.
type SessionTally struct {
	Held int `json:"held"`
	// Carried sessions went on with a new backend, or with their old one if that never stopped.
	Carried int `json:"carried"`
	// Ended counts by reason, in words that follow "it", such as "has temporary tables". They need not have been held.
	Ended map[string]int `json:"ended,omitempty"`
	// Pending sessions are still held, or still in their transaction.
	Pending int `json:"pending,omitempty"`
}

// ProxyAnswer answers a survey.
type ProxyAnswer struct {
	Survey   string         `json:"survey"`
	Copy     ProxyCopy      `json:"copy"`
	Sessions []ProxySession `json:"sessions"`
	// Omitted counts those that did not fit.
	Omitted int `json:"omitted,omitempty"`
}

// ProxySession is one client and its backend.
type ProxySession struct {
	Client      string           `json:"client"`
	User        string           `json:"user"`
	Database    string           `json:"database"`
	Application string           `json:"application,omitempty"`
	Node        model.MemberName `json:"node"`
	PID         uint32           `json:"pid"`
	ReadOnly    bool             `json:"read_only,omitempty"`
	// State is "idle", "busy" or "held".
	State   string    `json:"state"`
	Started time.Time `json:"started"`
	// Obstacle is why a move would end it, worded as in [SessionTally].
	Obstacle string `json:"obstacle,omitempty"`
	// Unexamined is set if it was to be examined, but stayed in a transaction. A move ends it if that outlasts the drain.
	Unexamined bool `json:"unexamined,omitempty"`
}
