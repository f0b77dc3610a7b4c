// Package model is what every other part speaks of: the topology that people
// describe, and what members report and agree about it.
//
// A [Topology] has every default filled in and every name checked, so the rest
// of the program trusts it. Most of these types are kept in the Raft log and in
// members' files, or shown by the API: a JSON key here is a stored format.
package model

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/runbooks"
)

// RegionName names a region.
type RegionName string

// MemberName names a server, a database node or an agent.
type MemberName = fencing.Member

// ServiceName names a service.
type ServiceName string

// Jurisdiction is a label such as "BR" that residency rules match.
type Jurisdiction string

// Topology is a whole cluster as its operator describes it.
type Topology struct {
	Cluster  string                  `json:"cluster"`
	Regions  map[RegionName]Region   `json:"regions"`
	Servers  map[MemberName]Server   `json:"servers"`
	Zones    map[DomainName]Zone     `json:"zones,omitempty"`
	Services map[ServiceName]Service `json:"services,omitempty"`

	Repositories map[RepositoryName]Repository `json:"repositories,omitempty"`
	// Agents are those with no database.
	Agents  map[MemberName]Agent `json:"agents,omitempty"`
	Proxies map[MemberName]Proxy `json:"proxies,omitempty"`

	Runbooks      map[RunbookName]runbooks.Runbook `json:"runbooks,omitempty"`
	Drills        map[DrillName]Drill              `json:"drills,omitempty"`
	Notifications map[ChannelName]Channel          `json:"notifications,omitempty"`
}

// Region is a set of hosts that can be lost together.
type Region struct {
	Jurisdiction Jurisdiction `json:"jurisdiction,omitempty"`
	// AWS is how to reach what runs there, with the file's defaults filled in.
	AWS AWS `json:"aws,omitzero"`
}

// Server is a member of the control plane.
type Server struct {
	Region RegionName `json:"region"`
	// Address carries Raft, the API and leases, all under mutual TLS.
	Address Address `json:"address"`
	// DNS is where the server answers for built-in zones, if anywhere.
	DNS Address `json:"dns,omitempty"`
	// Health is the plain HTTP listener for health checks, metrics and the route
	// check. It is off unless set.
	Health Address `json:"health,omitempty"`
}

// ServerNames lists the servers in order of name.
func (t Topology) ServerNames() []MemberName { return slices.Sorted(maps.Keys(t.Servers)) }

// ServerAddresses returns where each server listens.
func (t Topology) ServerAddresses() map[MemberName]Address {
	addresses := map[MemberName]Address{}
	for name, server := range t.Servers {
		addresses[name] = server.Address
	}
	return addresses
}

// ServiceNames lists the services in order of name.
func (t Topology) ServiceNames() []ServiceName { return slices.Sorted(maps.Keys(t.Services)) }

// FindNode returns a database node and the service that it belongs to.
func (t Topology) FindNode(name MemberName) (ServiceName, Node, bool) {
	for serviceName, service := range t.Services {
		if node, ok := service.Nodes()[name]; ok {
			return serviceName, node, true
		}
	}
	return "", Node{}, false
}

// MajorityRegion returns the region whose loss would leave no majority of the
// servers, if there is one.
func (t Topology) MajorityRegion() (RegionName, bool) {
	hosted := map[RegionName]int{}
	for _, name := range t.ServerNames() {
		region := t.Servers[name].Region
		hosted[region]++
		if len(t.Servers)-hosted[region] <= len(t.Servers)/2 {
			return region, true
		}
	}
	return "", false
}

// Agent is an agent with no database, which runs restore tests.
type Agent struct {
	Region  RegionName `json:"region"`
	Address Address    `json:"address"`
	BinDir  string     `json:"bin_dir,omitempty"`
	// Health is the plain HTTP listener for health checks and metrics. It is off unless set.
	Health Address `json:"health,omitempty"`
}

// AgentNames lists the agents that have no database, in order of name.
func (t Topology) AgentNames() []MemberName { return slices.Sorted(maps.Keys(t.Agents)) }

// AgentAddress returns the address of a database node, or of an agent with no database.
func (t Topology) AgentAddress(name MemberName) (Address, bool) {
	if _, node, ok := t.FindNode(name); ok {
		return node.Address, true
	}
	agent, ok := t.Agents[name]
	return agent.Address, ok
}

// AWS says where and as whom to call AWS. What is empty comes from the host's own settings.
type AWS struct {
	Region string `json:"region,omitempty"`
	// Endpoint, if set, takes the place of every service's own.
	Endpoint   string `json:"endpoint,omitempty"`
	RoleARN    string `json:"role_arn,omitempty"`
	ExternalID string `json:"external_id,omitempty"`
	Profile    string `json:"profile,omitempty"`
	// CredentialsFile is absolute, or relative to the directory of whoever reads it.
	CredentialsFile string `json:"credentials_file,omitempty"`
}

// IsName reports whether text can name a cluster, region, member or service.
func IsName(text string) bool { return NamePattern.MatchString(text) }

// MaxLine is the length of the longest line in a topology.
const MaxLine = 4096

// IsOneLine reports whether text is printable, and no longer than a line may be.
func IsOneLine(text string) bool { return len(text) <= MaxLine && IsPrintable(text) }

// IsPrintable refuses control characters, and the mark that stands for bytes that were not UTF-8.
func IsPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c != '\t' && unicode.IsControl(c) || c == utf8.RuneError })
}

// MaxName is the length of the longest name.
const MaxName = 40

// NamePattern is the form of the name of a cluster, region, member or service.
var NamePattern = regexp.MustCompile(`^[a-z][a-z0-9-]{0,` + strconv.Itoa(MaxName-1) + `}$`)

// Dependencies lists the services that one depends on, directly or not.
func (t Topology) Dependencies(name ServiceName) []ServiceName {
	return reachable(name, func(name ServiceName) []ServiceName { return t.Services[name].DependsOn })
}

// Needed lists the other services that one cannot move or serve without.
func (t Topology) Needed(name ServiceName) []ServiceName {
	return slices.Compact(slices.Sorted(slices.Values(append(t.Dependencies(name), t.Called(name)...))))
}

// Called lists the services that a service's own runbooks move.
func (t Topology) Called(name ServiceName) (services []ServiceName) {
	own := t.Services[name].Runbooks
	books := func(book RunbookName) (called []RunbookName) {
		for _, step := range t.Runbooks[book].Steps {
			if step.Kind == runbooks.Call {
				services, called = append(services, ServiceName(step.With.Service)), append(called, RunbookName(step.With.Runbook))
			}
		}
		return called
	}
	reachable(own.Failover, books)
	reachable(own.Switchover, books)
	return services
}

// reachable lists what can be reached from a start in one step or more.
func reachable[T comparable](start T, next func(T) []T) (found []T) {
	seen := map[T]bool{}
	for queue := slices.Clone(next(start)); len(queue) > 0; queue = queue[1:] {
		if !seen[queue[0]] {
			seen[queue[0]], found = true, append(found, queue[0])
			queue = append(queue, next(queue[0])...)
		}
	}
	return found
}
