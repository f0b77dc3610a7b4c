package dashboard

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// service is all that the overview knows of one.
type service struct {
	summary.ServiceStatus
	summary.Outlook
	Readiness readiness
	Proxies   []proxy
	// DownFor is zero while it serves.
	DownFor time.Duration
}

// readiness sums up the latest check.
type readiness struct {
	Mark    mark
	Note    string
	Failing []string
	// Checked gives its age.
	Checked string
}

func (v visit) describe(status summary.ServiceStatus) service {
	s := service{ServiceStatus: status, Outlook: v.overview.Value.Outlooks[status.Name]}
	s.Proxies = proxiesOf(v.status().Proxies, status)
	if s.Readiness = sumUpReadiness(status); !s.DownSince.IsZero() {
		s.DownFor = v.now().Sub(s.DownSince)
	}
	if len(s.Readiness.Failing) > 0 {
		s.Exposures = slices.Clone(s.Exposures)
		for i, exposure := range s.Exposures {
			if exposure.Fate != summary.FateAtRisk {
				s.Exposures[i].Fate, s.Exposures[i].Reason = summary.FateAtRisk, s.Readiness.Note
			}
		}
	}
	return s
}

// sumUpReadiness only words what the status says.
func sumUpReadiness(s summary.ServiceStatus) readiness {
	check := s.Readiness
	switch {
	case s.State == model.Down || s.State == model.Blocked || s.State == model.FailingOver:
		return readiness{Mark: markOf(s.State)}
	case s.State != model.Protected:
		return readiness{Mark: mark{caution, "not ready"}, Note: "it is " + markOf(s.State).Word}
	case check == nil:
		return readiness{Mark: mark{idle, "being checked"}}
	}
	r := readiness{Mark: mark{good, "ready"}, Failing: check.Failing, Checked: "checked " + length(check.Age.Std()) + " ago"}
	if len(check.Failing) > 0 {
		r.Mark, r.Note = mark{bad, "not ready"}, "these checks fail: "+state.List(check.Failing)
	} else if check.Predicted > 0 {
		r.Note = "predicted RTO " + length(check.Predicted.Std())
		if len(check.Warning) > 0 {
			r.Note += ", " + strings.ReplaceAll(render.Count(len(check.Warning), "warning"), " ", "\u00a0")
		}
	}
	return r
}

// cell is a service in one region.
type cell struct {
	Region model.RegionName
	Active bool
	Parts  []part
}

// part is a database node or the application.
type part struct {
	Name, Role string
	// Phase is set if it is not what the role calls for.
	Phase *mark
	Node  summary.NodeStatus
	// Verdict and Votes are empty if it is not probed.
	Verdict mark
	Votes   []vote
}

type vote struct {
	Server model.MemberName
	mark
}

func (s service) in(region model.RegionName, servers []api.ServerStatus) cell {
	c := cell{Region: region, Active: region == s.ActiveRegion}
	if s.Primary != nil {
		c.Active = region == s.Primary.Region
	}
	probed := func(p part) part {
		for _, probe := range s.Probes {
			if probe.Placement != (model.Placement{Node: p.Node.Name, Region: region}) {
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
