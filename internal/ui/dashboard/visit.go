package dashboard

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

const (
	// pagePatience is the longest that a page waits for the cluster, in all.
	pagePatience = 400 * time.Millisecond
	// holdFor is how long reports give way to a failover. One that restores may take hours.
	holdFor = 30 * time.Second
)

// visit is one request for a page, and the overview that all of the page is made from.
type visit struct {
	*source
	request  *http.Request
	deadline time.Time
	overview reading[observed]
}

func (s *source) visit(r *http.Request) visit {
	v := visit{source: s, request: r, deadline: time.Now().Add(pagePatience), overview: s.overviews.peek(struct{}{})}
	v.overview = s.overviews.get(v.deadline, struct{}{}, v.live())
	return v
}

func (v visit) status() api.Status { return v.overview.Value.Status }

// live is the age of an answer that the next refresh of a page must not be given again.
func (v visit) live() time.Duration { return refreshEvery(v.status()) * 9 / 10 }

// now is the time of the overview, by the cluster's clock.
func (v visit) now() time.Time { return v.overview.Value.Time }

func (v visit) service(name string) (summary.ServiceStatus, bool) {
	services := v.status().Services
	if at := slices.IndexFunc(services, func(s summary.ServiceStatus) bool { return s.Name == model.ServiceName(name) }); at >= 0 {
		return services[at], true
	}
	return summary.ServiceStatus{}, false
}

func noService(name string) page { return missing(fmt.Sprintf("There is no service %.80q.", name)) }

// notice says why the view is stale.
type notice struct{ Title, Text, Error string }

func (v visit) notice() *notice {
	text := "This is the last view that a server gave."
	if !v.overview.Known() {
		text = "There is no view yet."
	}
	switch err := v.overview.Err; {
	case err != nil && model.CodeOf(err) == model.CodeUnavailable:
		return &notice{"No server answers", text, err.Error()}
	case err != nil:
		return &notice{"The cluster cannot be read", text, err.Error()}
	case v.overview.Late:
		return &notice{Title: "Waiting for a server to answer", Text: text}
	case v.status().Stale:
		return &notice{
			Title: "The servers have no leader",
			Text:  fmt.Sprintf("This is what %s last knew. Nothing fails over until there is one.", v.status().AnsweredBy),
		}
	}
	return nil
}

// hold says why no report is asked for now.
func (v visit) hold() string {
	switch {
	case v.notice() != nil:
		return "while the view is stale"
	case time.Since(v.overview.Value.moving) < holdFor:
		return "while a failover is under way"
	}
	return ""
}

// report is [feed.get] for a call that can wait.
func report[K comparable, T any](v visit, f *feed[K, T], key K, every time.Duration) reading[T] {
	if why := v.hold(); why != "" {
		known := f.peek(key)
		known.Held = why
		return known
	}
	return f.get(v.deadline, key, every)
}

// history is a service's evidence. Any server makes that from its own state, so it needs no leader.
func (v visit) history(service model.ServiceName) reading[summary.ServiceEvidence] {
	if v.status().Stale {
		return v.evidence.get(v.deadline, service, evidenceEvery)
	}
	return report(v, v.evidence, service, evidenceEvery)
}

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
