package proxies

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// surveyPatience is how long the copies have to answer.
	surveyPatience = 2 * time.Second
	// maxListed bounds the sessions of one survey.
	maxListed = 50_000
)

// survey gathers the answers to one question, under the registry's lock.
type survey struct {
	found   api.Sessions
	awaited map[copyKey]running
	// done closes when none is awaited.
	done chan struct{}
}

type copyKey struct {
	proxy model.MemberName
	id    string
}

// Survey asks every live copy for its sessions of a service. With examine, each says why a planned move would end it.
func (r *Registry) Survey(ctx context.Context, service model.ServiceName, examine bool) api.Sessions {
	s := &survey{
		found: api.Sessions{Service: service, Sessions: []api.ListedSession{}}, awaited: map[copyKey]running{}, done: make(chan struct{}),
	}
	for _, c := range r.serving(service) {
		s.awaited[copyKey{c.proxy, c.Copy.ID}] = c
	}
	if len(s.awaited) == 0 {
		return s.found
	}
	withdraw := r.ask(api.ProxySurvey{ID: rand.Text(), Service: service, Examine: examine}, s)
	watch.Sleep(ctx, surveyPatience, s.done)
	withdraw()
	for _, c := range s.awaited {
		s.found.Silent = append(s.found.Silent, c.String())
		s.found.Omitted += c.Services[service].Sessions
	}
	slices.Sort(s.found.Silent)
	slices.SortFunc(s.found.Sessions, func(a, b api.ListedSession) int {
		return cmp.Or(cmp.Compare(a.Proxy, b.Proxy), cmp.Compare(a.Host, b.Host), a.Started.Compare(b.Started), cmp.Compare(a.PID, b.PID))
	})
	return s.found
}

// ask publishes a question. Once it is withdrawn, no answer touches the survey.
func (r *Registry) ask(question api.ProxySurvey, s *survey) (withdraw func()) {
	r.mu.Lock()
	if r.surveys == nil {
		r.surveys = map[string]*survey{}
	}
	r.surveys[question.ID] = s
	r.mu.Unlock()
	r.asked.Update(func(asked *requests) bool {
		asked.surveys = append(slices.Clip(asked.surveys), question)
		return true
	})
	return func() {
		r.asked.Update(func(asked *requests) bool {
			asked.surveys = keep(asked.surveys, func(other api.ProxySurvey) bool { return other != question })
			return true
		})
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.surveys, question.ID)
	}
}

// Answer takes a copy's answer to a survey. One that is late, repeated or not asked for is dropped.
func (r *Registry) Answer(_ context.Context, request api.Request[api.ProxyAnswer]) (api.Empty, error) {
	if _, err := r.specOf(r.Store.Get(), request.Caller.Name); err != nil {
		return api.Empty{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.surveys[request.Body.Survey]; s != nil {
		s.take(request.Caller.Name, request.Body)
	}
	return api.Empty{}, nil
}

func (s *survey) take(proxy model.MemberName, answer api.ProxyAnswer) {
	key := copyKey{proxy, answer.Copy.ID}
	from, awaited := s.awaited[key]
	if !awaited {
		return
	}
	fit := min(len(answer.Sessions), maxListed-len(s.found.Sessions))
	s.found.Omitted += count(answer.Omitted) + len(answer.Sessions) - fit
	for _, session := range answer.Sessions[:fit] {
		for _, name := range []*string{&session.Client, &session.User, &session.Database, &session.Application, &session.State} {
			*name = clip(*name, maxName)
		}
		session.Node, session.Obstacle = model.MemberName(clip(string(session.Node), maxName)), clip(session.Obstacle, maxWords)
		s.found.Sessions = append(s.found.Sessions, api.ListedSession{Proxy: proxy, Host: from.Copy.Host, ProxySession: session})
	}
	if delete(s.awaited, key); len(s.awaited) == 0 {
		close(s.done)
	}
}

// Foresee adds to the plan of a switchover or a restart what it would do to the sessions that are in proxies now.
// It leaves the plan of any other kind of run as it is.
func (r *Registry) Foresee(ctx context.Context, kind state.RunKind, plan *summary.Run) {
	if (kind != state.Switchover && kind != state.Restart) || len(r.Store.Get().Topology.ProxiesOf(plan.Service)) == 0 {
		return
	}
	found := r.Survey(ctx, plan.Service, true)
	fates := summary.SessionPlan{Unknown: found.Omitted}
	for _, session := range found.Sessions {
		switch {
		case kind == state.Switchover && session.Node != plan.From.Node:
			// A switchover stops no standby.
		case session.Obstacle != "":
			fates.Ended, fates.Reasons = fates.Ended+1, addReason(fates.Reasons, session.Obstacle, 1)
		case session.Unexamined:
			fates.InTransaction++
		default:
			fates.Carried++
		}
	}
	fates.Summary = describePlan(fates)
	if plan.Sessions = &fates; fates.Ended > 0 {
		plan.Warnings = append(plan.Warnings, sessions(fates.Ended)+" would end"+describeReasons(fates.Reasons))
	}
	if len(found.Silent) > 0 {
		plan.Warnings = append(plan.Warnings, "these proxies did not say what would become of their sessions: "+someOf(found.Silent))
	}
}
