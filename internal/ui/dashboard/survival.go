package dashboard

import (
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// fates has no fate for a service that the loss would leave where it is.
var fates = map[summary.Fate]mark{
	"":                      {good, "keeps serving"},
	summary.FateFailsOver:   {good, "fails over"},
	summary.FateNeedsPerson: {caution, "needs a person"},
	summary.FateAtRisk:      {bad, "at risk"},
}

func (s service) exposureTo(region model.RegionName) summary.Exposure {
	if at := slices.IndexFunc(s.Exposures, func(e summary.Exposure) bool { return e.Region == region }); at >= 0 {
		return s.Exposures[at]
	}
	return summary.Exposure{}
}

// region is what the loss of one would do.
type region struct {
	Name    model.RegionName
	Mark    mark
	Servers []api.ServerStatus
	// Majority is set if a majority of the servers is up in the other regions.
	Majority bool
	// Outcomes group the services by their fate, the worst first.
	Outcomes []outcome
}

type outcome struct {
	Fate     summary.Fate
	Mark     mark
	Services []model.ServiceName
	// Reason is that of the first service.
	Reason string
}

// Names are the first few of the services.
func (o outcome) Names() string { return some(o.Services) }

func losing(name model.RegionName, services []service, servers []api.ServerStatus) region {
	r := region{Name: name, Mark: mark{good, "we would survive"}}
	r.Servers = slices.DeleteFunc(slices.Clone(servers), func(s api.ServerStatus) bool { return s.Region != name })
	for _, fate := range []summary.Fate{summary.FateAtRisk, summary.FateNeedsPerson, summary.FateFailsOver, ""} {
		o := outcome{Fate: fate, Mark: fates[fate]}
		for _, s := range services {
			if exposure := s.exposureTo(name); exposure.Fate == fate {
				if o.Services = append(o.Services, s.Name); len(o.Services) == 1 {
					o.Reason = exposure.Reason
				}
			}
		}
		if len(o.Services) > 0 {
			r.Outcomes = append(r.Outcomes, o)
		}
	}
	left := slices.DeleteFunc(slices.Clone(servers), func(s api.ServerStatus) bool { return s.Region == name || !s.Up })
	switch r.Majority = len(left) > len(servers)/2; {
	case len(r.Outcomes) > 0 && r.Outcomes[0].Mark.Tone != good:
		r.Mark = r.Outcomes[0].Mark
	case len(r.Servers) > 0 && !slices.ContainsFunc(r.Servers, func(s api.ServerStatus) bool { return s.Up }):
		r.Mark = mark{caution, "unreachable now"}
	case !r.Majority:
		r.Mark = mark{caution, "no majority left"}
	}
	return r
}

// verdict answers whether we would survive the loss of a region.
type verdict struct {
	Tone           tone
	Answer, Detail string
}

func judge(services []service, regions []region, stale bool) verdict {
	where := func(matches func(service) bool) (names []model.ServiceName) {
		for _, s := range services {
			if matches(s) {
				names = append(names, s.Name)
			}
		}
		return names
	}
	in := func(states ...model.ServiceState) []model.ServiceName {
		return where(func(s service) bool { return slices.Contains(states, s.State) })
	}
	facing := func(fate summary.Fate) []model.ServiceName {
		return where(func(s service) bool {
			return slices.ContainsFunc(s.Exposures, func(e summary.Exposure) bool { return e.Fate == fate })
		})
	}
	share := func(names []model.ServiceName) string {
		if len(services) == 1 {
			return string(names[0])
		}
		return fmt.Sprintf("%d of %d services (%s)", len(names), len(services), some(names))
	}
	var fatal []model.RegionName
	for _, r := range regions {
		if r.Mark == fates[summary.FateAtRisk] {
			fatal = append(fatal, r.Name)
		}
	}
	stopped, moving, atRisk, attended := in(model.Down, model.Blocked), in(model.FailingOver), facing(summary.FateAtRisk),
		facing(summary.FateNeedsPerson)
	unchecked, age := where(func(s service) bool { return s.Readiness.Mark.Tone == idle }), oldestCheck(services)
	switch {
	case stale:
		return verdict{idle, "Not known", "The view is stale, so what follows may no longer be true."}
	case len(services) == 0:
		return verdict{idle, "Nothing to protect yet", "The cluster has no services."}
	case len(stopped) > 0:
		return verdict{bad, "No: a person is needed now", "Down or blocked: " + share(stopped) + "."}
	case len(moving) > 0:
		return verdict{busy, "Failing over now", "Moving: " + share(moving) + "."}
	case len(atRisk) > 0:
		return verdict{bad, "No", fmt.Sprintf("Losing %s would put %s at risk.", either(fatal), share(atRisk)) + age}
	case len(unchecked) > 0:
		return verdict{idle, "Checking", "The readiness of " + share(unchecked) + " has yet to be checked as things are now."}
	case len(attended) > 0:
		detail := "Somebody would have to start or approve the failover of " + share(attended) + "."
		return verdict{caution, "Yes, with a person's help", detail + age}
	}
	return verdict{good, "Yes", "Every service would fail over by itself or keep serving, whichever region were lost." + age}
}

// oldestCheck is a sentence on the age of the services' readiness, if any has been checked.
func oldestCheck(services []service) string {
	oldest := time.Duration(-1)
	for _, s := range services {
		if check := s.ServiceStatus.Readiness; check != nil {
			oldest = max(oldest, check.Age.Std())
		}
	}
	if oldest < 0 {
		return ""
	}
	return " Readiness was checked " + length(oldest) + " ago."
}

func either(regions []model.RegionName) string {
	if last := len(regions) - 1; last > 0 {
		return fmt.Sprintf("%s or %s", some(regions[:last]), regions[last])
	}
	return some(regions)
}
