package server

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/notify"
)

// leaderlessAfter is how long a server does without a leader before it pages. An election takes far less.
const leaderlessAfter = 15 * time.Second

// deliver is the leader's loop for one channel. It sends the queue in order, and
// nothing waits for it.
func (s *server) deliver(ctx context.Context, name model.ChannelName) {
	breaker := notify.NewBreaker()
	s.breakers.Store(name, breaker)
	defer s.breakers.CompareAndDelete(name, breaker)
	for said := ""; ; {
		current, err := s.state.Until(ctx, func(current *state.State) bool { return len(current.Outbox.Queues[name]) > 0 })
		if err != nil {
			return
		}
		notice := current.Outbox.Queues[name][0]
		done := state.Delivered{Channel: name, ID: notice.ID}
		if err = breaker.Send(ctx, current.Topology.Notifications[name], s.dir.Path, notice); notify.Rejected(err) {
			done.Rejected, err = err.Error(), nil
		}
		if err == nil {
			_, err = s.propose(ctx, "", done)
		} else if trouble := breaker.Trouble(); trouble != nil && trouble.Error() != said {
			said = trouble.Error()
			s.log.Warn("cannot deliver notifications", "channel", name, "error", trouble)
		}
		if trouble := breaker.Trouble(); trouble != nil && current.Outbox.Failed[name] == "" {
			_, _ = s.propose(ctx, "", state.Delivered{Channel: name, Failed: trouble.Error()}) // The next attempt tries again.
		}
		if err != nil && !watch.Sleep(ctx, rand.N(time.Second), nil) {
			return
		}
	}
}

func channelTroubles(current *state.State) (warnings []string) {
	for _, name := range current.Topology.ChannelNames() {
		if failure := current.Outbox.Failed[name]; failure != "" {
			warnings = append(warnings, fmt.Sprintf("notifications to %s fail, and %d wait: %s; mend that, and then: drctl notify test %[1]s",
				name, len(current.Outbox.Queues[name]), failure))
		}
	}
	return warnings
}

func (s *server) testChannel(ctx context.Context, r api.Request[api.Empty]) (api.Empty, error) {
	topology, name, now := s.state.Get().Topology, model.ChannelName(r.HTTP.PathValue("channel")), s.clock.now().UTC()
	channel, known := topology.Notifications[name]
	if !known {
		return api.Empty{}, model.Errorf(model.CodeNotFound, "there is no channel %.80q; the channels are: %s", name, state.List(topology.ChannelNames()))
	}
	err := notify.Send(ctx, channel, s.dir.Path, model.Notice{
		ID: fmt.Sprintf("test-%d", now.UnixNano()), Cluster: topology.Cluster, Time: now, Topic: model.TopicMessage,
		Message: fmt.Sprintf("this is a test, sent by %s through %s", r.Caller, s.name),
	})
	tested := state.Delivered{Channel: name}
	if err != nil {
		tested.Failed = err.Error()
	}
	if tested.Failed != s.state.Get().Outbox.Failed[name] {
		_, notRecorded := s.propose(ctx, r.Caller.String(), tested)
		err = cmp.Or(err, notRecorded)
	}
	return api.Empty{}, err
}

// pageWithNoLeader is every server's loop for the one notice that no leader could queue.
func (s *server) pageWithNoLeader(ctx context.Context) {
	var trouble watch.Value[model.Notice]
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() {
		watch.Each(ctx, &s.state, func(current *state.State) []model.ChannelName { return current.Topology.ChannelNames() },
			func(ctx context.Context, name model.ChannelName) { s.deliverOwn(ctx, name, &trouble) })
	})
	for led := time.Now(); watch.Sleep(ctx, time.Second, nil); {
		if s.current() {
			led = time.Now()
		}
		last, lost, now := trouble.Get(), time.Since(led) > leaderlessAfter, s.clock.now().UTC()
		if raised := last.ID != "" && !last.Resolved; raised == lost {
			continue
		}
		notice := model.Notice{
			ID: fmt.Sprintf("%s-%d", s.name, now.UnixNano()), Cluster: s.dir.Cluster, Time: now, Topic: model.TopicNoLeader,
			Subject: "no leader at " + string(s.name), Resolved: !lost, Message: fmt.Sprintf("%s has a leader again", s.name),
		}
		if lost {
			notice.Message = fmt.Sprintf("%s has had no leader for %s; if the other servers have none either, nothing can fail over; see: drctl status", s.name, leaderlessAfter)
		}
		trouble.Set(notice)
	}
}

// deliverOwn keeps one channel told of the latest of a server's own notices.
func (s *server) deliverOwn(ctx context.Context, name model.ChannelName, latest *watch.Value[model.Notice]) {
	breaker := notify.NewBreaker()
	for sent := (model.Notice{Resolved: true}); ; {
		notice, err := latest.Until(ctx, func(next model.Notice) bool { return next.ID != "" && next.Resolved != sent.Resolved })
		if err != nil {
			return
		}
		if channel := s.state.Get().Topology.Notifications[name]; channel.Takes(notice.Topic, "") {
			err = breaker.Send(ctx, channel, s.dir.Path, notice)
		}
		if err == nil || notify.Rejected(err) {
			sent = notice
		} else if !watch.Sleep(ctx, time.Second, nil) {
			return
		}
	}
}
