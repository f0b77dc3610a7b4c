package store

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/failoverd/failoverd/internal/core/model"
)

// electorate is Raft in memory, with the servers' settings.
type electorate struct {
	rafts []*raft.Raft
	links []*raft.InmemTransport
}

func newElectorate(t *testing.T, size int) electorate {
	var e electorate
	var members raft.Configuration
	for i := range size {
		address, link := raft.NewInmemTransport(raft.ServerAddress(fmt.Sprint("s", i)))
		e.links = append(e.links, link)
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(address), Address: address})
	}
	e.heal()
	ctx, cancel := context.WithCancel(context.Background())
	var watchers sync.WaitGroup
	for _, link := range e.links {
		name, store := model.MemberName(link.LocalAddr()), raft.NewInmemStore()
		r, err := raft.NewRaft(newSettings(name, hclog.NewNullLogger()), new(raft.MockFSM), store, store, raft.NewInmemSnapshotStore(),
			link)
		if err == nil {
			err = r.BootstrapCluster(members).Error()
		}
		if err != nil {
			t.Fatal(err)
		}
		e.rafts = append(e.rafts, r)
		watchers.Go(func() { watchLeader(ctx, r, name) })
	}
	t.Cleanup(func() {
		cancel()
		watchers.Wait()
		for _, r := range e.rafts {
			_ = r.Shutdown().Error()
		}
		time.Sleep(time.Minute) // for calls in flight to time out
	})
	time.Sleep(10 * raftTimeout)
	return e
}

func (e electorate) heal() {
	for _, from := range e.links {
		for _, to := range e.links {
			from.Connect(to.LocalAddr(), to)
		}
	}
}

// isolateLeader cuts the leader off at a random moment, and returns it.
func (e electorate) isolateLeader() *raft.Raft {
	time.Sleep(rand.N(2 * raftTimeout))
	i := slices.IndexFunc(e.rafts, leads)
	e.links[i].DisconnectAll()
	for _, link := range e.links {
		link.Disconnect(e.links[i].LocalAddr())
	}
	return e.rafts[i]
}

func leads(r *raft.Raft) bool { return r.State() == raft.Leader }

func TestLostLeaderIsReplacedWellWithinTheShortestLease(t *testing.T) {
	for _, size := range []int{3, 5} {
		for range 10 {
			synctest.Test(t, func(t *testing.T) {
				e := newElectorate(t, size)
				lost := e.isolateLeader()
				time.Sleep(raftTimeout + turn + time.Millisecond)
				if !slices.ContainsFunc(e.rafts, func(r *raft.Raft) bool { return r != lost && leads(r) }) {
					t.Fatalf("%d servers have no new leader", size)
				}
			})
		}
	}
}

func TestLeaderOutlastsAShortSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newElectorate(t, 3)
		term := e.rafts[0].CurrentTerm()
		for range 10 {
			e.isolateLeader()
			time.Sleep(raftTimeout / 3)
			e.heal()
			time.Sleep(2 * raftTimeout)
		}
		if now := e.rafts[0].CurrentTerm(); now != term {
			t.Fatalf("the term went from %d to %d", term, now)
		}
	})
}
