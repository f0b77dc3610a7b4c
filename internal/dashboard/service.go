package dashboard

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/state"
)

// service is all that the overview knows of one.
type service struct {
	api.ServiceStatus
	api.Outlook
	Readiness readiness
	// DownFor is zero while it serves.
	DownFor time.Duration
}

// readiness sums up the latest check.
type readiness struct {
	Mark    mark
	Note    string
	Failing []string
}

func (v visit) describe(status api.ServiceStatus) service {
	s := service{ServiceStatus: status, Outlook: v.overview.Value.Outlooks[status.Name]}
	if s.Readiness = v.sumUpReadiness(s); !s.DownSince.IsZero() {
		s.DownFor = v.now().Sub(s.DownSince)
	}
	if len(s.Readiness.Failing) > 0 {
		s.Exposures = slices.Clone(s.Exposures)
		for i, exposure := range s.Exposures {
			if exposure.Fate != api.FateAtRisk {
				s.Exposures[i].Fate, s.Exposures[i].Reason = api.FateAtRisk, s.Readiness.Note
			}
		}
	}
	return s
}

// sumUpReadiness prefers the dashboard's own check to the leader's record, unless it is older or has aged.
func (v visit) sumUpReadiness(s service) readiness {
	if s.State != api.Protected {
		return readiness{Mark: mark{caution, "not ready"}, Note: "it is " + markOf(s.State).Word}
	}
	failing, note := s.Failing, ""
	switch own := v.readiness.peek(situationOf(s.ServiceStatus)); {
	case own.Known() && v.now().Add(-own.Age()).After(s.ReadinessAt) && (own.Age() < recheckEvery || s.unsure()):
		failing, note = checksAt(own.Value, api.LevelFailure), "predicted RTO "+length(own.Value.Predicted.Std())
		if warnings := checksAt(own.Value, api.LevelWarning); len(warnings) > 0 {
			note += ", " + strings.ReplaceAll(count(len(warnings), "warning"), " ", "\u00a0")
		}
	case s.ReadinessAt.IsZero():
		return readiness{Mark: mark{idle, "not checked yet"}}
	}
	if len(failing) > 0 {
		return readiness{mark{bad, "not ready"}, "these checks fail: " + state.List(failing), failing}
	}
	return readiness{Mark: mark{good, "ready"}, Note: cmp.Or(note, "at the leader's last check")}
}

// unsure reports whether the leader's record is missing, or may be of a trouble that has passed.
func (s service) unsure() bool {
	return s.State == api.Protected && (s.ReadinessAt.IsZero() || len(s.Failing) > 0)
}

func checksAt(r api.Readiness, level api.Level) (names []string) {
	for _, finding := range r.Findings {
		if finding.Level == level {
			names = append(names, finding.Check)
		}
	}
	return names
}

// cell is a service in one region.
type cell struct {
	Region config.RegionName
	Active bool
	Parts  []part
}

// part is a database node or the application.
type part struct {
	Name, Role string
	// Phase is set if it is not what the role calls for.
	Phase *mark
	Node  api.NodeStatus
	// Verdict and Votes are empty if it is not probed.
	Verdict mark
	Votes   []vote
}

type vote struct {
	Server config.MemberName
	mark
}

func (s service) in(region config.RegionName, servers []api.ServerStatus) cell {
	c := cell{Region: region, Active: region == s.ActiveRegion}
	if s.Primary != nil {
		c.Active = region == s.Primary.Region
	}
	probed := func(p part) part {
		for _, probe := range s.Probes {
			if probe.Placement != (api.Placement{Node: p.Node.Name, Region: region}) {
				continue
			}
			p.Verdict = markOf(probe.Verdict)
			for _, server := range servers {
				p.Votes = append(p.Votes, vote{server.Name, markOf(cmp.Or(probe.Votes[server.Name], "silent"))})
			}
		}
		return p
	}
	for _, node := range s.Nodes {
		if node.Region != region {
			continue
		}
		p := probed(part{Name: string(node.Name), Role: node.Role, Node: node})
		if node.Role == "none" {
			p.Role = "no role"
		}
		if phase := markOf(node.Phase); node.Phase != node.Role && phase.Tone != good {
			p.Phase = &phase
		}
		c.Parts = append(c.Parts, p)
	}
	application := probed(part{Name: "application"})
	if region == s.ActiveRegion {
		application.Role = "active"
	} else if slices.Contains(s.Dropped, region) {
		application.Role = "left out"
	}
	if application.Votes != nil || (len(s.Nodes) == 0 && c.Active) {
		c.Parts = append(c.Parts, application)
	}
	return c
}

type serviceView struct {
	service
	Actions  []action
	Servers  []api.ServerStatus
	Cells    []cell
	Losses   []loss
	Checks   reading[api.Readiness]
	Findings []finding
	Passed   []finding
	Runs     reading[[]api.Run]
	Events   reading[[]api.Event]
}

type loss struct {
	Region config.RegionName
	Mark   mark
	Reason string
}

type finding struct {
	api.Finding
	Fix command
}

func (v visit) servicePage() page {
	const latest = 8
	status, known := v.service(v.request.PathValue("service"))
	if !known {
		return noService(v.request.PathValue("service"))
	}
	view := serviceView{Servers: v.status().Servers}
	view.Runs = v.runLists.get(v.deadline, status.Name, listsEvery)
	view.Runs.Value = view.Runs.Value[:min(latest, len(view.Runs.Value))]
	view.Events = v.newestEvents(api.EventsQuery{Service: status.Name, Limit: latest}, listsEvery)
	view.Checks = report(v, v.readiness, situationOf(status), readinessEvery)
	view.service = v.describe(status)
	view.Actions = append(view.actions(v.status().Paused), clusterActions(v.status())...)
	for _, region := range v.overview.Value.Regions {
		if c := view.in(region, view.Servers); len(c.Parts) > 0 {
			view.Cells = append(view.Cells, c)
		}
		exposure := view.exposureTo(region)
		view.Losses = append(view.Losses, loss{region, fates[exposure.Fate], exposure.Reason})
	}
	for _, level := range []api.Level{api.LevelFailure, api.LevelWarning, api.LevelOK} {
		for _, f := range view.Checks.Value.Findings {
			if f.Level == level && level == api.LevelOK {
				view.Passed = append(view.Passed, finding{Finding: f})
			} else if f.Level == level {
				view.Findings = append(view.Findings, finding{f, fix(f)})
			}
		}
	}
	return page{Template: "service", Title: string(status.Name), Tab: "overview", Data: view}
}
