// Package policy decides: from the state, the servers' votes and the agents'
// reports, whether a service is lost, whether it may move and where to.
// It is pure, and every decision carries its reason in words.
package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// View is all that is known of one service at one moment.
type View struct {
	state.Service
	Name    model.ServiceName
	Spec    model.Service
	Cluster *state.State
	Now     time.Time
	// Votes and Reports are only the fresh ones, and Votes only those on the current epoch.
	Votes   map[model.MemberName]model.Vote
	Reports map[model.MemberName]model.Report
	// Strangers are the members that are heard from, but in a copy that is not the admitted one.
	Strangers []model.MemberName
	// Voters are the servers that Raft counts, none if there is no leader.
	Voters []model.MemberName
	// Age is that of the oldest of the votes and reports.
	Age time.Duration
	// Checked is zero but on a leader that has run the readiness checks.
	Checked Checked
}

// NewView returns a view with no votes or reports yet.
func NewView(cluster *state.State, name model.ServiceName, now time.Time) View {
	return View{
		Service: cluster.Service(name), Name: name, Spec: cluster.Topology.Services[name], Cluster: cluster, Now: now,
		Votes: map[model.MemberName]model.Vote{}, Reports: map[model.MemberName]model.Report{},
	}
}

// Here is where the service is: its holder or managed primary, or with no database its active region.
func (v View) Here() model.Placement {
	if v.Holder == "" {
		return model.Placement{Region: cmp.Or(v.Managed.Primary.Region, v.ActiveRegion)}
	}
	return v.Place(v.Holder)
}

// Place is a node with its region.
func (v View) Place(node model.MemberName) model.Placement {
	return model.Placement{Node: node, Region: v.Spec.Nodes()[node].Region}
}

// AutomationPaused reports whether automation is paused, for the service or for all.
func (v View) AutomationPaused() bool { return v.Paused || v.Cluster.Paused }

// Report returns a node's report if it has acted on the current epoch.
func (v View) Report(node model.MemberName) (model.Report, bool) {
	report, ok := v.Reports[node]
	if !ok || report.Epoch != v.Epoch {
		return model.Report{}, false
	}
	return report, true
}

// Standbys lists the nodes that follow the holder or should.
func (v View) Standbys() []model.MemberName {
	return slices.DeleteFunc(v.Spec.NodeNames(), func(node model.MemberName) bool {
		return node == v.Holder || slices.Contains(v.Diverged, node) || slices.Contains(v.Cold, node)
	})
}

// Verdict is the majority's view of something in a region, from each server's opinion.
func (v View) Verdict(region model.RegionName, opinion func(model.Vote) detector.Health) detector.Health {
	var votes []detector.Vote
	for server, vote := range v.Votes {
		votes = append(votes, detector.Vote{Health: opinion(vote), Outside: v.Cluster.Topology.Servers[server].Region != region})
	}
	return detector.Verdict(votes, len(v.Cluster.Topology.Servers))
}

// Database is the majority's verdict on a node's PostgreSQL.
func (v View) Database(node model.MemberName) detector.Health {
	return v.Verdict(v.Place(node).Region, func(vote model.Vote) detector.Health { return vote.Databases[node] })
}

// Application is the majority's verdict on a region's probes, empty if it has none.
func (v View) Application(region model.RegionName) detector.Health {
	if !slices.ContainsFunc(v.Spec.Probes, func(p model.Probe) bool { return slices.Contains(p.Regions(), region) }) {
		return ""
	}
	return v.Verdict(region, func(vote model.Vote) detector.Health { return vote.Applications[region] })
}

// lapsedAt reports whether a vote shows the lease to have lapsed. It does not
// while the holder renews through all its standbys.
func (v View) lapsedAt(vote model.Vote) bool {
	if !v.Leased() || !vote.Lapsed {
		return false
	}
	return !slices.ContainsFunc(v.Terms, func(terms fencing.Terms) bool {
		return len(terms.Standbys) > 0 && !slices.ContainsFunc(terms.Standbys, func(node model.MemberName) bool {
			return !v.Reports[node].Renewed
		})
	})
}

// DownIf makes an opinion of a fact.
func DownIf(down bool) detector.Health {
	if down {
		return detector.Down
	}
	return detector.Up
}

// Lapsed reports whether the holder has, by majority, no lease left.
func (v View) Lapsed() bool {
	return v.Verdict(v.Here().Region, func(vote model.Vote) detector.Health { return DownIf(v.lapsedAt(vote)) }) == detector.Down
}

func (v View) writesStopped() bool {
	report, heard := v.Report(v.Holder)
	return v.Spec.Engine().HasAgents && (v.Proof != nil || v.Lapsed() || (heard && (report.Phase != model.PhasePrimary || report.Unfit != "")))
}

// Lost says why the service should leave where it is, or nothing.
func (v View) Lost() string {
	switch {
	case v.Ownership.Released:
		return ""
	case v.IsRevoked():
		return fmt.Sprintf("epoch %d of %s is revoked", v.Epoch, state.Name(v.Here()))
	}
	return v.engine().lost(v)
}

// HeardBy names a standby that proves the primary alive. Heartbeats alone do
// not: a standby that lags replays them long after they were made.
func (v View) HeardBy() model.MemberName {
	for _, node := range v.Standbys() {
		if report, _ := v.Report(node); report.Hearing && report.Renewed {
			return node
		}
	}
	return ""
}

// Seconds writes a measured time as people say it.
func Seconds(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// ApplicationProblem says what the probes find wrong in a region, or nothing.
func (v View) ApplicationProblem(region model.RegionName) string {
	switch v.Application(region) {
	case detector.Down:
		return fmt.Sprintf("the application in %s is down", region)
	case detector.Degraded:
		return fmt.Sprintf("the application in %s is slow or failing", region)
	case detector.Unknown:
		return fmt.Sprintf("no majority of the servers has reached the application in %s yet", region)
	default:
		return ""
	}
}
