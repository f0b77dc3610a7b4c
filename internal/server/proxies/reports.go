package proxies

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// What a proxy can make a server remember.
const (
	maxCopies = 2000
	// maxName is for an id, a host or a version, and maxWords for a trouble or a reason.
	maxName, maxWords = 100, 300
	maxTroubles       = 8
	maxReasons        = 8
	// maxCount keeps sums from overflowing.
	maxCount = 10_000_000
)

// otherReason stands for the reasons beyond [maxReasons].
const otherReason = "has another reason"

// running is a copy's latest report, within the bounds. It is never edited once it is stored.
type running struct {
	api.ProxyReport
	proxy model.MemberName
	at    fencing.Instant
	// behind has, for each service of which it follows an old epoch, when it first said so.
	behind map[model.ServiceName]fencing.Instant
}

func (c running) String() string { return fmt.Sprintf("%s on %s", c.proxy, c.Copy.Host) }

func (c running) live(now fencing.Instant) bool { return now.Sub(c.at) < api.Freshness }

// Report takes a copy's word.
func (r *Registry) Report(_ context.Context, request api.Request[api.ProxyReport]) (api.Empty, error) {
	current, name := r.Store.Get(), request.Caller.Name
	spec, err := r.specOf(current, name)
	if err != nil {
		return api.Empty{}, err
	}
	if id := request.Body.Copy.ID; id == "" || len(id) > maxName {
		return api.Empty{}, model.Errorf(model.CodeInvalid, "a copy's id has 1 to %d bytes", maxName)
	}
	report := bounded(request.Body, current, spec)
	report.Ready = keep(r.asked.Get().holds, func(hold api.ProxyHold) bool { return slices.Contains(request.Body.Ready, hold) })
	if err := r.put(current, running{ProxyReport: report, proxy: name, at: r.Store.Host.Now()}); err != nil {
		return api.Empty{}, err
	}
	for _, listener := range spec.Listen {
		r.reported.Signal(listener.Service)
	}
	return api.Empty{}, nil
}

func (r *Registry) put(current *state.State, next running) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	last, known := r.copies[next.proxy][next.Copy.ID]
	if !known {
		r.forgetSilent(next.at)
		if len(r.copies[next.proxy]) >= maxCopies {
			return model.Errorf(model.CodeTooLarge, "%s has %d copies, which is the limit; give more of them another name",
				next.proxy, maxCopies)
		}
	}
	next.behind = map[model.ServiceName]fencing.Instant{}
	for service, load := range next.Services {
		if load.Epoch < current.Service(service).Epoch {
			next.behind[service] = cmp.Or(last.behind[service], next.at)
		}
	}
	if r.copies == nil {
		r.copies = map[model.MemberName]map[string]running{}
	}
	if r.copies[next.proxy] == nil {
		r.copies[next.proxy] = map[string]running{}
	}
	r.copies[next.proxy][next.Copy.ID] = next
	return nil
}

func (r *Registry) forgetSilent(now fencing.Instant) {
	for name, copies := range r.copies {
		if maps.DeleteFunc(copies, func(_ string, c running) bool { return !c.live(now) }); len(copies) == 0 {
			delete(r.copies, name)
		}
	}
}

// live lists the copies of some proxies that have lately reported, in order of proxy and host.
func (r *Registry) live(names ...model.MemberName) (found []running) {
	now := r.Store.Host.Now()
	r.mu.Lock()
	for _, name := range names {
		for _, c := range r.copies[name] {
			if c.live(now) {
				found = append(found, c)
			}
		}
	}
	r.mu.Unlock()
	slices.SortFunc(found, func(a, b running) int {
		return cmp.Or(cmp.Compare(a.proxy, b.proxy), cmp.Compare(a.Copy.Host, b.Copy.Host), cmp.Compare(a.Copy.ID, b.Copy.ID))
	})
	return found
}

// serving lists the live copies that have sessions of a service, or could get one.
func (r *Registry) serving(service model.ServiceName) []running {
	return slices.DeleteFunc(r.live(r.Store.Get().Topology.ProxiesOf(service)...), func(c running) bool {
		return c.Leaving && c.Services[service].Sessions == 0 && c.Services[service].Waiting == 0
	})
}

// bounded keeps of a report what concerns the proxy's own services and fits the bounds. It leaves out the holds.
func bounded(report api.ProxyReport, current *state.State, spec model.Proxy) api.ProxyReport {
	kept := api.ProxyReport{
		Copy: api.ProxyCopy{ID: report.Copy.ID, Host: clip(report.Copy.Host, maxName)}, Version: clip(report.Version, maxName),
		Leaving: report.Leaving, Services: map[model.ServiceName]api.ProxyLoad{}, Runs: map[model.RunID]api.SessionTally{},
	}
	for _, trouble := range report.Troubles[:min(len(report.Troubles), maxTroubles)] {
		kept.Troubles = append(kept.Troubles, clip(trouble, maxWords))
	}
	for service, load := range report.Services {
		if spec.Serves(service) {
			kept.Services[service] = api.ProxyLoad{Epoch: load.Epoch, Sessions: count(load.Sessions), Waiting: count(load.Waiting)}
		}
	}
	// Only a run that is under way reads its tally.
	for _, listener := range spec.Listen {
		run, active := current.ActiveRun(listener.Service)
		if tally, told := report.Runs[run.ID]; active && told {
			kept.Runs[run.ID] = sum(api.SessionTally{}, tally)
		}
	}
	return kept
}

// sum adds a tally, which may be out of bounds, to a total, whose map it may edit.
func sum(total, more api.SessionTally) api.SessionTally {
	total.Held += count(more.Held)
	total.Carried += count(more.Carried)
	total.Pending += count(more.Pending)
	for _, reason := range slices.Sorted(maps.Keys(more.Ended)) {
		total.Ended = addReason(total.Ended, reason, count(more.Ended[reason]))
	}
	return total
}

func addReason(reasons map[string]int, reason string, sessions int) map[string]int {
	if sessions == 0 {
		return reasons
	}
	if reasons == nil {
		reasons = map[string]int{}
	}
	if reason = clip(reason, maxWords); reasons[reason] == 0 && len(reasons) >= maxReasons {
		reason = otherReason
	}
	reasons[reason] += sessions
	return reasons
}

func count(n int) int { return min(max(n, 0), maxCount) }

// clip copies the start of a text, so that the rest can be freed.
func clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.Clone(strings.ToValidUTF8(text[:bytes], ""))
}
