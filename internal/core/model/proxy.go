package model

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// The defaults of a proxy, and of the wait for open transactions.
const (
	DefaultHold        = 30 * time.Second
	DefaultMaxSessions = 5000
	DefaultMaxWaiting  = 1000
	DefaultMaxLag      = 10 * time.Second
	DefaultDrain       = 3 * time.Second
)

// Proxy carries clients' sessions to a database. Any number of copies may run under one name.
type Proxy struct {
	Region RegionName `json:"region"`
	Listen []Listener `json:"listen"`
	// Hold is how long a client waits for a primary.
	Hold Duration `json:"hold_seconds"`
	// MaxSessions bounds each copy's clients, and MaxWaiting those of them that have yet to get a session.
	MaxSessions int `json:"max_sessions"`
	MaxWaiting  int `json:"max_waiting"`
	// CertFile and KeyFile are the owner's certificate for clients, or empty for the cluster's. A relative path starts at the node directory.
	CertFile string `json:"cert_file,omitempty"`
	KeyFile  string `json:"key_file,omitempty"`
	// Health is the plain HTTP listener for health checks and metrics. It is off unless set.
	Health Address `json:"health,omitempty"`
}

// Listener is one address of a proxy, and where its sessions go.
type Listener struct {
	Address Address     `json:"address"`
	Service ServiceName `json:"service"`
	// Replica makes its sessions read-only, and sends them to the standbys that are within MaxLag.
	Replica bool     `json:"replica,omitempty"`
	MaxLag  Duration `json:"max_lag_seconds,omitempty"`
}

// Serves reports whether the proxy has a listener for a service.
func (p Proxy) Serves(service ServiceName) bool {
	return slices.ContainsFunc(p.Listen, func(l Listener) bool { return l.Service == service })
}

// ProxiesOf lists a service's proxies, in order of name.
func (t Topology) ProxiesOf(service ServiceName) []MemberName {
	names := slices.Sorted(maps.Keys(t.Proxies))
	return slices.DeleteFunc(names, func(name MemberName) bool { return !t.Proxies[name].Serves(service) })
}

// DrainTime is how long a planned move waits for the transactions that are open in proxies.
func (f Failover) DrainTime() time.Duration { return cmp.Or(f.Drain.Std(), DefaultDrain) }

// ProxySeed is what a proxy's directory tells it, so that it can start with no server.
type ProxySeed struct {
	Proxy Proxy `json:"proxy"`
	// Agents are the addresses of its services' agents.
	Agents map[ServiceName]map[MemberName]Address `json:"agents"`
}
