package dashboard

import (
	"cmp"
	"slices"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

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
