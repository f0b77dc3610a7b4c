// Package alerts delivers notifications, and raises the alerts about a lost leader and about certificates.
package alerts

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/notify"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/store"
)

// Notifier sends to the topology's channels.
type Notifier struct {
	Dir   nodedir.Dir
	Log   *slog.Logger
	Store *store.Store
	Peers *peers.Pool

	mu       sync.Mutex
	breakers map[model.ChannelName]*notify.Breaker
}

// Lead is the leader's work on the queues.
func (n *Notifier) Lead(ctx context.Context) {
	watch.Each(ctx, &n.Store.Paced, channelNames, n.deliver)
}

func channelNames(current *state.State) []model.ChannelName { return current.Topology.ChannelNames() }

// Breakers has the state of the leader's breaker for each channel.
func (n *Notifier) Breakers() map[model.ChannelName]model.BreakerState {
	n.mu.Lock()
	defer n.mu.Unlock()
	states := map[model.ChannelName]model.BreakerState{}
	for name, breaker := range n.breakers {
		states[name] = breaker.State()
	}
	return states
}

// track shows a channel's breaker until end is called, by when the channel may have a new one.
func (n *Notifier) track(name model.ChannelName, breaker *notify.Breaker) (end func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.breakers == nil {
		n.breakers = map[model.ChannelName]*notify.Breaker{}
	}
	n.breakers[name] = breaker
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.breakers[name] == breaker {
			delete(n.breakers, name)
		}
	}
}

// LeaderlessAfter is how long a server does without a leader before it pages. An election takes far less.
const LeaderlessAfter = 15 * time.Second

// deliver is the leader's loop for one channel. It sends the queue in order, and
// nothing waits for it.
func (n *Notifier) deliver(ctx context.Context, name model.ChannelName) {
	breaker := notify.NewBreaker()
	defer n.track(name, breaker)()
	for said := ""; ; {
		current, err := n.Store.Until(ctx, func(current *state.State) bool { return len(current.Outbox.Queues[name]) > 0 })
		if err != nil {
			return
		}
		notice := current.Outbox.Queues[name][0]
		done := commands.Delivered{Channel: name, ID: notice.ID}
		if err = breaker.Send(ctx, current.Topology.Notifications[name], n.Dir.Path, notice); notify.Rejected(err) {
			done.Rejected, err = err.Error(), nil
		}
		if err == nil {
			_, err = n.Store.Propose(ctx, "", done)
		} else if trouble := breaker.Trouble(); trouble != nil && trouble.Error() != said {
			said = trouble.Error()
			n.Log.Warn("cannot deliver notifications", "channel", name, "error", trouble)
		}
		if trouble := breaker.Trouble(); trouble != nil && current.Outbox.Failed[name] == "" {
			_, _ = n.Store.Propose(ctx, "", commands.Delivered{Channel: name, Failed: trouble.Error()}) // The next attempt tries again.
		}
		if err != nil && !watch.Sleep(ctx, rand.N(time.Second), nil) {
			return
		}
	}
}

// ChannelTroubles has a warning for each channel that fails.
func ChannelTroubles(current *state.State) (warnings []string) {
	for _, name := range current.Topology.ChannelNames() {
		if failure := current.Outbox.Failed[name]; failure != "" {
			warnings = append(warnings,
				fmt.Sprintf("notifications to %s fail, and %d wait: %s; mend that, and then: drctl notify test %[1]s",
					name, len(current.Outbox.Queues[name]), failure))
		}
	}
	return warnings
}

// TestChannel sends a notice now, past the queue.
func (n *Notifier) TestChannel(ctx context.Context, r api.Request[api.Empty]) (api.Empty, error) {
	topology, name, now := n.Store.Get().Topology, model.ChannelName(r.HTTP.PathValue("channel")), n.Store.Clock.Now().UTC()
	channel, known := topology.Notifications[name]
	if !known {
		return api.Empty{}, model.Errorf(model.CodeNotFound, "there is no channel %.80q; the channels are: %s",
			name, state.List(topology.ChannelNames()))
	}
	err := notify.Send(ctx, channel, n.Dir.Path, model.Notice{
		ID: fmt.Sprintf("test-%d", now.UnixNano()), Cluster: topology.Cluster, Time: now, Topic: model.TopicMessage,
		Message: fmt.Sprintf("this is a test, sent by %s through %s", r.Caller, n.Store.Self),
	})
	tested := commands.Delivered{Channel: name}
	if err != nil {
		tested.Failed = err.Error()
	}
	if tested.Failed != n.Store.Get().Outbox.Failed[name] {
		_, notRecorded := n.Store.Propose(ctx, r.Caller.String(), tested)
		err = cmp.Or(err, notRecorded)
	}
	return api.Empty{}, err
}

// PageWithNoLeader is every server's loop for the one notice that no leader could queue.
func (n *Notifier) PageWithNoLeader(ctx context.Context) {
	var trouble watch.Value[model.Notice]
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() {
		deliver := func(ctx context.Context, name model.ChannelName) { n.deliverOwn(ctx, name, &trouble) }
		watch.Each(ctx, &n.Store.Value, channelNames, deliver)
	})
	for led := time.Now(); watch.Sleep(ctx, time.Second, nil); {
		if n.Store.Current() {
			led = time.Now()
		}
		last, lost, now := trouble.Get(), time.Since(led) > LeaderlessAfter, n.Store.Clock.Now().UTC()
		if raised := last.ID != "" && !last.Resolved; raised == lost {
			continue
		}
		notice := model.Notice{
			ID: fmt.Sprintf("%s-%d", n.Store.Self, now.UnixNano()), Cluster: n.Dir.Cluster, Time: now, Topic: model.TopicNoLeader,
			Subject: "no leader at " + string(n.Store.Self), Resolved: !lost, Message: fmt.Sprintf("%s has a leader again", n.Store.Self),
		}
		if lost {
			notice.Message = fmt.Sprintf("%s has had no leader for %s; if the other servers have none either, "+
				"nothing can fail over; see: drctl status", n.Store.Self, LeaderlessAfter)
		}
		trouble.Set(notice)
	}
}

// deliverOwn keeps one channel told of the latest of a server's own notices.
func (n *Notifier) deliverOwn(ctx context.Context, name model.ChannelName, latest *watch.Value[model.Notice]) {
	breaker := notify.NewBreaker()
	for sent := (model.Notice{Resolved: true}); ; {
		notice, err := latest.Until(ctx, func(next model.Notice) bool { return next.ID != "" && next.Resolved != sent.Resolved })
		if err != nil {
			return
		}
		if channel := n.Store.Get().Topology.Notifications[name]; channel.Takes(notice.Topic, "") {
			err = breaker.Send(ctx, channel, n.Dir.Path, notice)
		}
		if err == nil || notify.Rejected(err) {
			sent = notice
		} else if !watch.Sleep(ctx, time.Second, nil) {
			return
		}
	}
}
