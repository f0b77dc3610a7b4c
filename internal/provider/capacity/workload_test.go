package capacity

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	fake "github.com/failoverd/failoverd/internal/testkit/capacitytest"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

var idle = bounded(2, 1, 4)

// workloadCases are what every native driver must do besides [TestConformance]. Each starts at [idle].
var workloadCases = map[string]func(*testing.T, rig){
	"saves first, waits, holds the floor and puts back": func(t *testing.T, r rig) {
		var saved []model.Size
		raiser := r.raiser()
		raiser.Save = func(_ context.Context, size model.Size) error {
			r.wantSize(t, size)
			saved = append(saved, size)
			return nil
		}
		must.Do(t, raiser.Scale(t.Context(), request))
		if r.Ready() != 10 || len(saved) != 1 || saved[0] != idle {
			t.Fatalf("%d are ready, and it saved %v", r.Ready(), saved)
		}
		r.Autoscale(1)
		r.wantSize(t, bounded(10, 10, 10))
		r.set(t, func(now api.Reading) model.Size { return Earlier(now, saved[0]) })
		r.wantSize(t, idle)
	},
	"changes nothing that it could not save": func(t *testing.T, r rig) {
		raiser, lost := r.raiser(), errors.New("no longer the leader")
		raiser.Save = func(context.Context, model.Size) error { return lost }
		if err := raiser.Scale(t.Context(), request); !errors.Is(err, lost) {
			t.Errorf("got %v", err)
		}
		r.wantSize(t, idle)
	},
	"keeps what an autoscaler adds between its reading and its write": func(t *testing.T, r rig) {
		raiser, three := r.raiser(), request
		three.Count, raiser.Save = 3, func(context.Context, model.Size) error { r.Autoscale(4); return nil }
		must.Do(t, raiser.Scale(t.Context(), three))
		r.wantSize(t, bounded(4, 3, 4))
	},
	"never scales down": func(t *testing.T, r rig) {
		one := request
		one.Count = 1
		must.Do(t, r.raiser().Scale(t.Context(), one))
		r.wantSize(t, idle)
	},
	"goes on at a fraction, and says why the rest are not ready": func(t *testing.T, r rig) {
		r.Limit(8)
		raiser := r.raiser()
		raiser.Spec.Ready = 75
		must.Do(t, raiser.Scale(t.Context(), request))
		if room, err := r.open().Headroom(t.Context()); err != nil || room.Most != 8 || !strings.Contains(room.Limit, fake.NoRoom) {
			t.Errorf("the headroom is %+v, %v", room, err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		raiser.Spec.Ready, raiser.Workload = 81, afterRead{raiser.Workload, cancel}
		err := raiser.Scale(ctx, request)
		if err == nil || !strings.Contains(err.Error(), "8 are ready, and 9 must be") || !strings.Contains(err.Error(), fake.NoRoom) {
			t.Errorf("got %v", err)
		}
	},
	"makes each call once, and outlasts throttling": func(t *testing.T, r rig) {
		r.Throttle.Store(3)
		if _, err := r.open().Read(t.Context()); !throttled(err) || r.Calls.Load() != 1 {
			t.Errorf("%d calls gave %v", r.Calls.Load(), err)
		}
		must.Do(t, r.raiser().Scale(t.Context(), request))
		r.wantSize(t, bounded(10, 10, 10))
	},
	"counts beyond a page": func(t *testing.T, r rig) {
		many := request
		many.Count = 150
		must.Do(t, r.raiser().Scale(t.Context(), many))
		if r.Ready() != 150 {
			t.Errorf("%d are ready", r.Ready())
		}
	},
	"tries its permissions with no change": func(t *testing.T, r rig) {
		must.Do(t, r.open().Try(t.Context()))
		r.wantSize(t, idle)
		r.ReadOnly.Store(true)
		if room, err := r.open().Headroom(t.Context()); err != nil || room != unlimited {
			t.Errorf("the headroom is %+v, %v", room, err)
		}
		if err := r.open().Try(t.Context()); err == nil || !strings.Contains(err.Error(), "not authorized") {
			t.Errorf("got %v", err)
		}
	},
	"goes to nothing and back into its bounds": func(t *testing.T, r rig) {
		r.set(t, func(now api.Reading) model.Size { return Lowered(now, 0) })
		if got := r.Size(); got.Desired != 0 {
			t.Errorf("the size is %s", got)
		}
		must.Do(t, r.raiser().Scale(t.Context(), request))
		r.set(t, func(now api.Reading) model.Size { return Released(now, idle) })
		r.wantSize(t, bounded(4, 1, 4))
	},
	"names what is not there": func(t *testing.T, r rig) {
		for _, name := range []*string{&r.workload.Group, &r.workload.Service, &r.workload.Deployment, &r.workload.StatefulSet} {
			*name = strings.Replace(*name, fake.Name, "absent", 1)
		}
		if _, err := r.open().Read(t.Context()); err == nil || !strings.Contains(err.Error(), "absent") {
			t.Errorf("got %v", err)
		}
	},
}

// afterRead does something once a workload has been read.
type afterRead struct {
	Workload
	then func()
}

func (a afterRead) Read(ctx context.Context) (api.Reading, error) {
	defer a.then()
	return a.Workload.Read(ctx)
}

func TestWorkloadConformance(t *testing.T) {
	for driver, setUp := range rigs {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			conform(t, setUp)
		})
	}
}

func conform(t *testing.T, setUp func(*testing.T, model.Size) rig) {
	for name, test := range workloadCases {
		t.Run(name, func(t *testing.T) { test(t, setUp(t, idle)) })
	}
	t.Run("needs no autoscaler, and raises again what is lowered while it waits", func(t *testing.T) {
		size := model.Size{}
		r := setUp(t, size)
		if r.driver == model.DriverASG {
			t.Skip("a group always has bounds")
		}
		must.Do(t, r.open().Try(t.Context()))
		raiser, reads := r.raiser(), 0
		raiser.Workload = afterRead{raiser.Workload, func() {
			if reads++; reads == 2 {
				r.Autoscale(0)
			}
		}}
		r.Limit(9)
		raiser.Save = func(context.Context, model.Size) error {
			if reads > 2 {
				r.Limit(0)
			}
			return nil
		}
		must.Do(t, raiser.Scale(t.Context(), request))
		r.wantSize(t, model.Size{Desired: 10})
		r.set(t, func(now api.Reading) model.Size { return Earlier(now, size) })
		r.wantSize(t, size)
	})
}

func TestEarlierSizeRespectsAnAutoscalerThatHasComeOrGone(t *testing.T) {
	if got := Earlier(api.Reading{Size: bounded(10, 3, 20)}, model.Size{Desired: 2}); got != bounded(3, 3, 20) {
		t.Errorf("with a new one: %s", got)
	}
	if got := Earlier(api.Reading{Size: model.Size{Desired: 10}}, idle); got != (model.Size{Desired: 2}) {
		t.Errorf("with none left: %s", got)
	}
}

func TestQuotasBoundTheHeadroom(t *testing.T) {
	var workload kubeWorkload
	must.Do(t, json.Unmarshal([]byte(`{"status":{"replicas":2},"spec":{"template":{"spec":{"containers":[
		{"resources":{"requests":{"cpu":"50m"},"limits":{"cpu":"1","memory":"512Mi"}}},
		{"resources":{"requests":{"cpu":"50m"}}}]}}}}`), &workload))
	for quota, want := range map[string]int{
		`"status":{"hard":{"pods":"10"},"used":{"pods":"5"}}`:                                  7,
		`"status":{"hard":{"pods":"3"},"used":{"pods":"5"}}`:                                   2,
		`"status":{"hard":{"requests.cpu":"500m","pods":"1k"},"used":{"requests.cpu":"200m"}}`: 5,
		`"status":{"hard":{"limits.cpu":"4"},"used":{"limits.cpu":"2"}}`:                       4,
		`"status":{"hard":{"memory":"4Gi"},"used":{"memory":"1Gi"}}`:                           8,
		`"status":{"hard":{"services":"0"}}`:                                                   unlimited.Most,
		`"spec":{"scopes":["BestEffort"]},"status":{"hard":{"pods":"0"}}`:                      unlimited.Most,
	} {
		var quotas []resourceQuota
		must.Do(t, json.Unmarshal([]byte("[{"+quota+"}]"), &quotas))
		if got := workload.roomWithin(quotas); got.Most != want {
			t.Errorf("%s: got %+v, want %d", quota, got, want)
		}
	}
}
