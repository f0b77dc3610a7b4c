package assess

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// A check that fails is run again after as long as the situation has lasted, within these bounds.
	soonestRecheck = 5 * time.Second
	latestRecheck  = 30 * time.Second
	// settleFor is how long a situation must last to be worth a check.
	settleFor = time.Second
	// watchedFor is how long after an overview somebody is taken to look at the dashboard.
	watchedFor = 10 * time.Second
)

// Latest returns a service's last check, if this server leads and has made one.
func (a *Assessor) Latest(name model.ServiceName) policy.Checked {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.latest[name]
}

func (a *Assessor) put(name model.ServiceName, checked policy.Checked) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.latest == nil {
		a.latest = map[model.ServiceName]policy.Checked{}
	}
	a.latest[name] = checked
}

// outdate keeps a check of another situation from counting again if that situation returns.
func (a *Assessor) outdate(name model.ServiceName, now policy.Situation) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if checked, known := a.latest[name]; known && checked.Situation != now {
		checked.Situation = ""
		a.latest[name] = checked
	}
}

func (a *Assessor) forget() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.latest = nil
}

// NoteWatched is called while somebody looks at the dashboard.
func (a *Assessor) NoteWatched() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.watched = time.Now()
}

func (a *Assessor) isWatched() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return time.Since(a.watched) < watchedFor
}

// checkTimes is what the leader's loop remembers of one service.
type checkTimes struct {
	situation policy.Situation
	// since is when the situation began, and tried when the loop last ran the checks.
	since, tried time.Time
	// changed is set if this leader has seen another situation before.
	changed bool
}

// Run is the leader's loop that checks each service in turn.
func (a *Assessor) Run(ctx context.Context) {
	defer a.forget()
	began, times := time.Now(), map[model.ServiceName]checkTimes{}
	for watch.Sleep(ctx, time.Second, nil) {
		for _, name := range a.Store.Get().Topology.ServiceNames() {
			view, t := a.Observations.View(a.Store.Get(), name), times[name]
			now, _, _ := monitor.Summary(view)
			if situation := view.Situation(now); situation != t.situation {
				t.situation, t.since, t.changed = situation, time.Now(), t.situation != ""
			}
			a.outdate(name, t.situation)
			drill, drilling := view.Cluster.ActiveDrill()
			undisturbed := serves(now) && (!drilling || drill.Service != name) && !view.Ownership.Released &&
				time.Since(t.since) >= settleFor
			if undisturbed && (t.scheduled(view, began) || (now == model.Protected && t.wanted(view, a.isWatched()))) {
				a.Assess(ctx, name, true)
				t.tried = time.Now()
			}
			times[name] = t
		}
	}
}

// scheduled reports whether readiness.every has passed. It leaves alone a service that has only just started.
func (t checkTimes) scheduled(view policy.View, leading time.Time) bool {
	every := cmp.Or(view.Spec.Readiness.Every.Std(), model.DefaultReadinessEvery)
	// A leader that lasts less than that must still get to look.
	due := time.Since(t.tried) >= every && time.Since(leading) >= min(every, time.Minute)
	return due && !view.History.Since.IsZero() && view.Now.Sub(view.History.Up) >= min(every, 5*time.Minute)
}

// wanted reports whether the verdict that people are shown is missing, outdated, or of a trouble that may have passed.
func (t checkTimes) wanted(view policy.View, watched bool) bool {
	checked, recorded := view.Checked, view.Readiness
	switch {
	case checked.At.IsZero():
		return watched || len(recorded.Failing) > 0 || (t.changed && !recorded.At.IsZero())
	case checked.Situation != t.situation:
		return true
	case len(checked.Failing) > 0 || len(recorded.Failing) > 0:
		pause := min(max(time.Since(t.since), soonestRecheck), latestRecheck)
		if !slices.Equal(checked.Failing, recorded.Failing) {
			pause = soonestRecheck
		}
		return time.Since(t.tried) >= pause
	}
	return false
}
