package dashboard

import (
	"cmp"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// picker chooses the service that a page is of.
type picker struct {
	Chosen   model.ServiceName
	Services []model.ServiceName
	// All is set if the page can show them all, as it does when none is chosen.
	All bool
}

func (v visit) pickAny() picker {
	p := picker{Chosen: model.ServiceName(v.request.FormValue("service")), All: true}
	for _, s := range v.status().Services {
		p.Services = append(p.Services, s.Name)
	}
	return p
}

// pickOne defaults to the first service that has something to show, or else to the first.
func (v visit) pickOne(shows func(summary.ServiceStatus) bool) picker {
	p := v.pickAny()
	for _, s := range v.status().Services {
		if p.Chosen == "" && shows(s) {
			p.Chosen = s.Name
		}
	}
	if p.All = false; len(p.Services) > 0 {
		p.Chosen = cmp.Or(p.Chosen, p.Services[0])
	}
	return p
}
