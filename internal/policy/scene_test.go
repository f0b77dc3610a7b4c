package policy

import (
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/state"
	"github.com/failoverd/failoverd/internal/wal"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// A change takes a view one step away from the healthy scene.
type change func(*View)

// scene is the view at noon of the service orders, with the changes applied in
// order. Regions a, b and c have a server each; db1 writes in a, and db2 streams
// in b. The lease is 5s, the RPO 30s and the cooldown 10m.
func scene(changes ...change) View {
	servers := []config.MemberName{"s1", "s2", "s3"}
	v := NewView(&state.State{
		Topology: config.Topology{
			Regions: map[config.RegionName]config.Region{"a": {Jurisdiction: "BR"}, "b": {Jurisdiction: "BR"}, "c": {Jurisdiction: "US"}},
			Servers: map[config.MemberName]config.Server{"s1": {Region: "a"}, "s2": {Region: "b"}, "s3": {Region: "c"}},
			Services: map[config.ServiceName]config.Service{"orders": {
				Home: "a", Objectives: config.Objectives{RPO: config.Duration(30 * time.Second)},
				Failover: config.Failover{Mode: config.Automatic, Lease: config.Duration(5 * time.Second), Cooldown: config.Duration(10 * time.Minute)},
				Database: &config.Database{Nodes: map[config.MemberName]config.Node{"db1": {Region: "a"}}},
			}},
		},
		Services: map[config.ServiceName]*state.Service{"orders": {
			Epoch: 1, Holder: "db1", Named: "db1", ActiveRegion: "a", Writing: true, SystemID: "7001", Lineage: wal.Lineage{{Timeline: 1}},
			Terms: []fencing.Terms{{Version: 2, Servers: servers, Lease: 5 * time.Second}},
		}},
	}, "orders", noon)
	v.Voters = servers
	for _, server := range servers {
		v.Votes[server] = api.Vote{Epoch: 1, Stamp: noon, Databases: map[config.MemberName]detector.Health{"db1": detector.Up}}
	}
	v.Reports["db1"] = api.Report{Epoch: 1, Phase: api.PhasePrimary, SystemID: "7001", Terms: 2, Lineage: v.Lineage, Stamp: noon}
	all(standby("db2", "b", 100), all(changes...))(&v)
	return v
}

func all(changes ...change) change {
	return func(v *View) {
		for _, apply := range changes {
			apply(v)
		}
	}
}

// standby adds a node that streams and is in the terms.
func standby(node config.MemberName, region config.RegionName, lsn wal.LSN) change {
	return func(v *View) {
		v.Spec.Database.Nodes[node] = config.Node{Region: region}
		v.Terms[0].Standbys = append(v.Terms[0].Standbys, node)
		v.Reports[node] = api.Report{
			Epoch: 1, Phase: api.PhaseStandby, SystemID: "7001", Position: wal.Position{Timeline: 1, LSN: lsn}, Replayed: lsn,
			Streaming: true, Hearing: true, Renewed: true, Stamp: noon, CaughtUp: noon,
		}
		probed(node, detector.Up)(v)
	}
}

func report(node config.MemberName, edit func(*api.Report)) change {
	return func(v *View) {
		r := v.Reports[node]
		edit(&r)
		v.Reports[node] = r
	}
}

func votes(edit func(*api.Vote)) change {
	return func(v *View) {
		for server, vote := range v.Votes {
			edit(&vote)
			v.Votes[server] = vote
		}
	}
}

func probed(node config.MemberName, health detector.Health) change {
	return votes(func(vote *api.Vote) { vote.Databases[node] = health })
}

// silent drops a server's vote or a node's report.
func silent(member config.MemberName) change {
	return func(v *View) {
		delete(v.Votes, member)
		delete(v.Reports, member)
	}
}

func behind(node config.MemberName, by time.Duration) change {
	return report(node, func(r *api.Report) { r.CaughtUp = noon.Add(-by) })
}

var (
	serversSeeNoRenewal = votes(func(vote *api.Vote) { vote.Lapsed = true })
	standbyCutOff       = report("db2", func(r *api.Report) { r.Streaming, r.Hearing, r.Renewed = false, false, false })
	regionLost          = all(silent("s1"), silent("db1"), probed("db1", detector.Down), serversSeeNoRenewal, standbyCutOff)
	restarting          = report("db1", func(r *api.Report) { r.Phase, r.Detail = api.PhaseStarting, "after a crash" })
)

func manual(v *View)    { v.Spec.Failover.Mode = config.Manual }
func paused(v *View)    { v.Paused = true }
func revoked(v *View)   { v.Revoked = v.Epoch }
func justMoved(v *View) { v.LastMove = noon.Add(-time.Minute) }
func inBrazil(v *View)  { v.Spec.Residency = []config.Jurisdiction{"BR"} }
func unborn(v *View)    { v.Service = state.Service{} }
