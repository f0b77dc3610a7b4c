package lab

import (
	"net/netip"
	"path/filepath"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab/network"
)

// The regions, and the place outside them all where clients are.
const (
	Home    model.RegionName = "sao-paulo"
	Standby model.RegionName = "fortaleza"
	Witness model.RegionName = "virginia"
	Outside model.RegionName = "outside"
)

// Regions lists the regions.
var Regions = []model.RegionName{Home, Standby, Witness}

// Repositories lists the directories that a lab with backups has for them.
var Repositories = []model.RepositoryName{"main", "mirror"}

// The lab's service and its DNS records.
const (
	Service      model.ServiceName = "orders"
	Zone                           = "dr.example.com"
	DatabaseName                   = "db." + Zone
	AppName                        = "app." + Zone
)

// The ports are unusual, so that nothing that listens on all of the machine's
// addresses is likely to hold them.
const (
	ServerPort   = 17400
	AgentPort    = 17401
	HealthPort   = 17480
	DNSPort      = 15353
	PostgresPort = 15432
	AppPort      = 18080
	// ProxyPort leads to the primary, and ReplicaPort to the standbys.
	ProxyPort   = 16432
	ReplicaPort = 16433
)

// Kind is a kind of process.
type Kind string

// The kinds of process. The lab starts the first five, and an agent the rest.
const (
	Server    Kind = "server"
	Agent     Kind = "agent"
	App       Kind = "app"
	Lone      Kind = "lone-agent"
	Proxy     Kind = "proxy"
	Guard     Kind = "guard"
	Caretaker Kind = "caretaker"
	Postgres  Kind = "postgres"
)

// Member is one simulated host: a server, a database node, a proxy or an application.
type Member struct {
	Name   model.MemberName `json:"name"`
	Kind   Kind             `json:"kind"`
	Region model.RegionName `json:"region"`
	Host   uint8            `json:"host"`
}

// The members. DB3, DB4, Tester and Web are there only if the options ask for them.
var (
	S1   = Member{"s1", Server, Home, 1}
	S2   = Member{"s2", Server, Standby, 1}
	S3   = Member{"s3", Server, Witness, 1}
	DB1  = Member{"db1", Agent, Home, 2}
	DB2  = Member{"db2", Agent, Standby, 2}
	DB3  = Member{"db3", Agent, Standby, 4}
	DB4  = Member{"db4", Agent, Home, 4}
	App1 = Member{"app1", App, Home, 3}
	App2 = Member{"app2", App, Standby, 3}

	Tester = Member{"tester", Lone, Home, 5}
	// Web runs beside the clients, where no fault of a region touches it. The topology file says that it is at [Home].
	Web = Member{"web", Proxy, Outside, 2}
)

func members(options Options) []Member {
	all := []Member{S1, S2, S3, DB1, DB2, App1, App2}
	if options.TwoRegions {
		all[2] = Member{S3.Name, Server, Home, 6}
	}
	if options.SecondStandby {
		all = append(all, DB3)
	}
	if options.LocalStandby {
		all = append(all, DB4)
	}
	if options.Tester {
		all = append(all, Tester)
	}
	if options.Proxy {
		all = append(all, Web)
	}
	return all
}

// Member finds a member by name.
func (l *Lab) Member(name model.MemberName) (Member, bool) {
	i := slices.IndexFunc(l.Members, func(m Member) bool { return m.Name == name })
	if i < 0 {
		return Member{}, false
	}
	return l.Members[i], true
}

// Of lists the members of a kind.
func (l *Lab) Of(kind Kind) []Member {
	return slices.DeleteFunc(slices.Clone(l.Members), func(m Member) bool { return m.Kind != kind })
}

// In lists the members of a region.
func (l *Lab) In(region model.RegionName) []Member {
	return slices.DeleteFunc(slices.Clone(l.Members), func(m Member) bool { return m.Region != region })
}

func site(region model.RegionName) network.Site {
	if i := slices.Index(Regions, region); i >= 0 {
		return network.Site(i + 1)
	}
	return network.Clients
}

// IP returns a member's address.
func (l *Lab) IP(m Member) netip.Addr { return l.Network.Address(site(m.Region), m.Host) }

// Address returns a member's address with a port.
func (l *Lab) Address(m Member, port uint16) netip.AddrPort { return netip.AddrPortFrom(l.IP(m), port) }

// ClientIP is an address [Outside] that the members can reach.
func (l *Lab) ClientIP() netip.Addr { return l.Network.Address(site(Outside), 1) }

// ClientNamespace names the network namespace [Outside], if the lab has namespaces.
func (l *Lab) ClientNamespace() string { return l.Network.Name(site(Outside)) }

// At calls do in a region, or [Outside], as [network.Network.At] does.
func (l *Lab) At(region model.RegionName, do func() error) error {
	return l.Network.At(site(region), do)
}

// Dialer opens connections from a region, or from [Outside].
func (l *Lab) Dialer(region model.RegionName) network.DialFunc {
	return l.Network.Dialer(site(region))
}

func (l *Lab) path(elements ...string) string {
	return filepath.Join(l.Dir, filepath.Join(elements...))
}

// TopologyFile is the lab's failoverd.yaml.
func (l *Lab) TopologyFile() string { return l.path("failoverd.yaml") }

// NodeDir is the directory of a member, or of a role such as "admin".
func (l *Lab) NodeDir(name model.MemberName) string {
	if m, ok := l.Member(name); ok && l.hasDisk(m) {
		return filepath.Join(l.disk(m), "node")
	}
	return l.path("nodes", string(name))
}

// DataDir is a database node's data_dir.
func (l *Lab) DataDir(m Member) string {
	if l.hasDisk(m) {
		return filepath.Join(l.disk(m), "data")
	}
	return l.path("data", string(m.Name))
}

// RepositoryDir is the directory of one of [Repositories].
func (l *Lab) RepositoryDir(name model.RepositoryName) string {
	return l.path("backups", string(name))
}

// LogFile holds what a member's own process prints.
func (l *Lab) LogFile(m Member) string { return l.path("logs", string(m.Name)+".log") }

// ScratchDir is writable by the daemons and their hooks. It is also where a
// build with failpoints looks for them.
func (l *Lab) ScratchDir() string { return l.path("scratch") }

func (l *Lab) pidFile(m Member) string { return l.path("pids", string(m.Name)+".json") }
func (l *Lab) failoverd() string       { return l.path("bin", "failoverd") }
func (l *Lab) drctl() string           { return l.path("bin", "drctl") }
