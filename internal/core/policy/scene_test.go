package policy_test

import (
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// A change takes a view one step away from the healthy scene.
type change func(*policy.View)

// scene is the view at noon of the service orders, with the changes applied in
// order. Regions a, b and c have a server each; db1 writes in a, and db2 streams
// in b. The lease is 5s, the RPO 30s and the cooldown 10m.
func scene(changes ...change) policy.View {
	servers := []model.MemberName{"s1", "s2", "s3"}
	v := policy.NewView(&state.State{
		Topology: model.Topology{
			Regions: map[model.RegionName]model.Region{"a": {Jurisdiction: "BR"}, "b": {Jurisdiction: "BR"}, "c": {Jurisdiction: "US"}},
			Servers: map[model.MemberName]model.Server{"s1": {Region: "a"}, "s2": {Region: "b"}, "s3": {Region: "c"}},
			Services: map[model.ServiceName]model.Service{"orders": {
				Home: "a", Objectives: model.Objectives{RPO: model.Duration(30 * time.Second)},
				Failover: model.Failover{Mode: model.Automatic, Lease: model.Duration(5 * time.Second), Cooldown: model.Duration(10 * time.Minute)},
				Database: &model.Database{Nodes: map[model.MemberName]model.Node{"db1": {Region: "a"}}},
			}},
		},
		Services: map[model.ServiceName]*state.Service{"orders": {
			Epoch: 1, Holder: "db1", Named: "db1", ActiveRegion: "a", Writing: true, SystemID: "7001", Lineage: wal.Lineage{{Timeline: 1}},
			Terms: []fencing.Terms{{Version: 2, Servers: servers, Lease: 5 * time.Second}},
		}},
	}, "orders", noon)
	v.Voters = servers
	for _, server := range servers {
		v.Votes[server] = model.Vote{Epoch: 1, Stamp: noon, Databases: map[model.MemberName]detector.Health{"db1": detector.Up}}
	}
	v.Reports["db1"] = model.Report{Epoch: 1, Phase: model.PhasePrimary, SystemID: "7001", Terms: 2, Lineage: v.Lineage, Stamp: noon}
	all(standby("db2", "b", 100), all(changes...))(&v)
	return v
}

func all(changes ...change) change {
	return func(v *policy.View) {
		for _, apply := range changes {
			apply(v)
		}
	}
}

// standby adds a node that streams and is in the terms.
func standby(node model.MemberName, region model.RegionName, lsn wal.LSN) change {
	return func(v *policy.View) {
		v.Spec.Database.Nodes[node] = model.Node{Region: region}
		v.Terms[0].Standbys = append(v.Terms[0].Standbys, node)
		v.Reports[node] = model.Report{
			Epoch: 1, Phase: model.PhaseStandby, SystemID: "7001", Position: wal.Position{Timeline: 1, LSN: lsn}, Replayed: lsn,
			Streaming: true, Hearing: true, Renewed: true, Stamp: noon, CaughtUp: noon,
		}
		probed(node, detector.Up)(v)
	}
}

func report(node model.MemberName, edit func(*model.Report)) change {
	return func(v *policy.View) {
		r := v.Reports[node]
		edit(&r)
		v.Reports[node] = r
	}
}

func votes(edit func(*model.Vote)) change {
	return func(v *policy.View) {
		for server, vote := range v.Votes {
			edit(&vote)
			v.Votes[server] = vote
		}
	}
}

func probed(node model.MemberName, health detector.Health) change {
	return votes(func(vote *model.Vote) { vote.Databases[node] = health })
}

// silent drops a server's vote or a node's report.
func silent(member model.MemberName) change {
	return func(v *policy.View) {
		delete(v.Votes, member)
		delete(v.Reports, member)
	}
}

func behind(node model.MemberName, by time.Duration) change {
	return report(node, func(r *model.Report) { r.CaughtUp = noon.Add(-by) })
}

var (
	serversSeeNoRenewal = votes(func(vote *model.Vote) { vote.Lapsed = true })
	standbyCutOff       = report("db2", func(r *model.Report) { r.Streaming, r.Hearing, r.Renewed = false, false, false })
	regionLost          = all(silent("s1"), silent("db1"), probed("db1", detector.Down), serversSeeNoRenewal, standbyCutOff)
	restarting          = report("db1", func(r *model.Report) { r.Phase, r.Detail = model.PhaseStarting, "after a crash" })
)

func manual(v *policy.View)    { v.Spec.Failover.Mode = model.Manual }
func paused(v *policy.View)    { v.Paused = true }
func revoked(v *policy.View)   { v.Revoked = v.Epoch }
func justMoved(v *policy.View) { v.LastMove = noon.Add(-time.Minute) }
func inBrazil(v *policy.View)  { v.Spec.Residency = []model.Jurisdiction{"BR"} }
func unborn(v *policy.View)    { v.Service = state.Service{} }
