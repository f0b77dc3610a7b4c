package routing

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/server/store"
)

// stillHost has a clock that stands still, and no Raft.
type stillHost struct{ store.Host }

func (stillHost) Now() fencing.Instant { return 1 }

func serving(version uint64, service state.Service) *state.State {
	service.Version = version
	return &state.State{
		TopologyVersion: 1,
		Topology:        model.Topology{Services: map[model.ServiceName]model.Service{"orders": {}}},
		Services:        map[model.ServiceName]*state.Service{"orders": &service},
	}
}

func TestSubscribersHearOfEachChangeOfARouteAndOfNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := store.New("s1", stillHost{})
		db.Leading.Store(true)
		grantor := lease.NewGrantor(t.TempDir(), lease.Member{}, db.Host.Now, slog.New(slog.DiscardHandler))
		router := &Router{Store: db, Grantor: func() *lease.Grantor { return grantor }}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go router.Run(ctx)
		db1, db2 := model.Placement{Node: "db1", Region: "a"}, model.Placement{Node: "db2", Region: "b"}
		for i, step := range []struct {
			service state.Service
			want    Route
		}{
			{state.Service{Epoch: 1, Named: "db1", ActiveRegion: "a"}, Route{Placement: db1, Epoch: 1, Trusted: true}},
			{
				state.Service{Epoch: 1, Named: "db1", ActiveRegion: "a", Draining: 7},
				Route{Placement: db1, Epoch: 1, Draining: true, Trusted: true},
			},
			{state.Service{Epoch: 2, Named: "db2", ActiveRegion: "b"}, Route{Placement: db2, Epoch: 2, Trusted: true}},
		} {
			synctest.Wait()
			_, changed := router.Watch()
			db.Set(serving(uint64(i+1), step.service))
			<-changed
			table, changed := router.Watch()
			if got := table.Routes["orders"]; got != step.want || !table.Current {
				t.Errorf("step %d: got %+v, want %+v", i, got, step.want)
			}
			select {
			case <-changed:
				t.Errorf("step %d: a table came though nothing had changed", i)
			case <-time.After(time.Minute):
			}
		}
		_, changed := router.Watch()
		db.Leading.Store(false)
		<-changed
		if table, _ := router.Watch(); table.Current {
			t.Error("the table is current with no leader")
		}
	})
}

func TestAProviderOfALaterReleaseIsNotTakenForACommand(t *testing.T) {
	_, err := new(Publisher).remote("example.com", model.Zone{Provider: "future"})
	if err == nil || !strings.Contains(err.Error(), `does not know the DNS provider "future"`) {
		t.Fatalf("got %v", err)
	}
}
