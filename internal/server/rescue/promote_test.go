package rescue

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// standby has db2 answer as a standby until it is told to seize db1's place. It is then promoting once, and afterwards gives the outcome.
func (s *site) standby(outcome model.Report, failure error) (seized *atomic.Bool) {
	seized = new(atomic.Bool)
	var looks atomic.Int32
	s.witness("db2")
	api.Handle(s.routes["db2"], api.RouteNodeSeize, func(_ context.Context, r api.Request[model.MemberName]) (api.Empty, error) {
		if seized.Store(true); r.Body != "db1" || r.Caller.Name != "db2" {
			s.t.Errorf("%s says that %s is off", r.Caller.Name, r.Body)
		}
		return api.Empty{}, nil
	})
	api.Handle(s.routes["db2"], api.RouteInspect, func(context.Context, api.Request[api.Empty]) (model.Report, error) {
		if !seized.Load() {
			return model.Report{Phase: model.PhaseStandby, Epoch: 3}, nil
		} else if looks.Add(1) == 1 {
			return model.Report{Phase: model.PhasePromoting}, nil
		}
		return outcome, failure
	})
	return seized
}

func TestPromoteWaitsUntilTheStandbyTakesWrites(t *testing.T) {
	s := newSite(t)
	seized := s.standby(model.Report{Phase: model.PhasePrimary}, nil)
	// A server with no leader is no reason to refuse.
	answer(s, "s2", api.RoutePing, api.Ping{Formed: true})
	must.Do(t, Promote(t.Context(), s.dirs["db2"], s.typing("  DB1 is  off\r")))
	must.Equal(t, "seized", seized.Load(), true)
	s.wantPrinted("db2 is at ", "To go on, type: db1 is off", "db2 takes writes at 127.0.2.2:5432")
}

func TestPromoteSaysWhyItDidNotFinish(t *testing.T) {
	s := newSite(t)
	s.standby(model.Report{Unfit: "its disk is full"}, nil)
	must.Fail(t, Promote(t.Context(), s.dirs["db2"], s.typing("db1 is off")), "db2 cannot take writes: its disk is full")
	s = newSite(t)
	s.standby(model.Report{}, errors.New("the agent is stopping"))
	must.Fail(t, Promote(t.Context(), s.dirs["db2"], s.typing("db1 is off")), "the promotion goes on, but cannot be followed")
}

func TestRefusedPromotionSeizesNothing(t *testing.T) {
	db1Reports := func(phase model.Phase, epoch fencing.Epoch) func(*site) {
		return func(s *site) { answer(s, "db1", api.RouteInspect, model.Report{Phase: phase, Epoch: epoch}) }
	}
	const oath = "db1 is off"
	for _, test := range []struct {
		on          model.MemberName
		typed, want string
		prepare     func(*site)
	}{
		{"s1", oath, "not of a database node", nil},
		{"db1", oath, "the agent must be running", nil},
		{"db1", oath, "db1 is the primary already", func(s *site) { s.witness("db1") }},
		{"db2", oath, "the servers have a leader, as s3 says", func(s *site) { answer(s, "s3", api.RoutePing, api.Ping{Current: true}) }},
		{"db2", oath, "db1 answers, and is primary in epoch 3", db1Reports(model.PhasePrimary, 3)},
		{"db2", oath, "db1 answers, and is promoting in epoch 3", db1Reports(model.PhasePromoting, 3)},
		{"db2", oath, "db1 answers, and is standby in epoch 4", db1Reports(model.PhaseStandby, 4)},
		{"db2", "yes", "not confirmed", nil},
		{"db2", "db2 is off", "not confirmed", nil},
		{"db2", "", "not confirmed", nil},
	} {
		t.Run(test.want, func(t *testing.T) {
			s := newSite(t)
			seized := s.standby(model.Report{Phase: model.PhasePrimary}, nil)
			if test.prepare != nil {
				test.prepare(s)
			}
			must.Fail(t, Promote(t.Context(), s.dirs[test.on], s.typing(test.typed)), test.want)
			must.Equal(t, "seized", seized.Load(), false)
		})
	}
}
