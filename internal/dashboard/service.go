package dashboard

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/cli/render"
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
			note += ", " + strings.ReplaceAll(render.Count(len(warnings), "warning"), " ", "\u00a0")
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
