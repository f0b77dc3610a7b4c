package sim

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/model"
)

// places has every host that a topology may name.
var places = []struct {
	name   model.MemberName
	region model.RegionName
}{{"s1", "a"}, {"s2", "b"}, {"s3", "c"}, {"s4", "b"}, {"s5", "c"}, {"db1", "a"}, {"db2", "b"}, {"db3", "c"}, {"db4", "a"}}

// shape is what differs between topologies.
type shape struct {
	// servers and nodes are names, with a space after each.
	servers, nodes string
	lease          time.Duration
	durability     model.Durability
	mode           model.FailoverMode
	cooldown       time.Duration
}

var (
	serverSets   = []string{"s1 s2 s3 ", "s1 s2 s3 ", "s1 s2 s3 ", "s1 s3 s4 ", "s1 s2 s3 s4 s5 "}
	nodeSets     = []string{"db1 db2 ", "db1 db2 ", "db1 db2 db3 ", "db1 db2 db3 ", "db1 db2 db4 "}
	leases       = []time.Duration{2 * time.Second, 2 * time.Second, 3 * time.Second, 5 * time.Second}
	durabilities = []model.Durability{model.Async, model.Async, model.Sync, model.Sync, model.SyncStrict}
)

func (w *world) firstShape() shape {
	s := shape{
		pick(w, serverSets...), pick(w, nodeSets...), pick(w, leases...), pick(w, durabilities...),
		model.Automatic, pick(w, 0, 0, 15*time.Minute),
	}
	if w.chance(10) {
		s.mode = model.Manual
	}
	return s.valid()
}

// changed returns a shape that differs in one way.
func (w *world) changed(s shape) shape {
	switch node := pick(w, "db1 ", "db2 ", "db3 ", "db4 "); w.random.IntN(5) {
	case 0:
		s.servers = pick(w, serverSets...)
	case 1:
		s.lease = pick(w, leases...)
	case 2:
		s.durability = pick(w, durabilities...)
	default:
		if !strings.Contains(s.nodes, node) {
			s.nodes += node
		} else if !w.weather.dataLost && len(s.nodes) > len(node) {
			s.nodes = strings.Replace(s.nodes, node, "", 1)
		}
	}
	return s.valid()
}

// valid lowers a durability that there are too few nodes for.
func (s shape) valid() shape {
	if nodes := strings.Count(s.nodes, " "); nodes < 2 {
		s.durability = model.Async
	}
	return s
}

func (s shape) String() string {
	return fmt.Sprintf("%s%s%s, %s, a lease of %s, a cooldown of %s", s.servers, s.nodes, s.durability, s.mode, s.lease, s.cooldown)
}

const rpo = 12 * time.Second

// parsed holds a function that returns the topology of each shape so far.
var parsed sync.Map

// topology is read from a file like any other, so that it has the defaults and passes the checks.
func (s shape) topology() (model.Topology, error) {
	parse, _ := parsed.LoadOrStore(s, sync.OnceValues(func() (model.Topology, error) { return config.Parse("sim.yaml", []byte(s.file())) }))
	return parse.(func() (model.Topology, error))()
}

func (s shape) file() string {
	var servers, nodes strings.Builder
	var home model.RegionName
	for _, p := range places {
		if strings.Contains(s.servers, string(p.name)) {
			fmt.Fprintf(&servers, "  %s: {region: %s, address: '%[1]s.test:7400'}\n", p.name, p.region)
		} else if strings.Contains(s.nodes, string(p.name)) {
			fmt.Fprintf(&nodes, "        %s: {region: %s, address: '%[1]s.test:7401', postgres: '%[1]s.test:5432', data_dir: /data}\n",
				p.name, p.region)
			if home == "" {
				home = p.region
			}
		}
	}
	return fmt.Sprintf(`cluster: sim
regions: {a: {}, b: {}, c: {}}
servers:
%sservices:
  %s:
    home: %s
    objectives: {rpo: %s}
    failover: {mode: %s, lease: %s, cooldown: %s, restart_budget: 4s}
    database:
      durability: %s
      nodes:
%s`, &servers, service, home, rpo, s.mode, s.lease, s.cooldown, s.durability, &nodes)
}
