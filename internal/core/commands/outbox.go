package commands

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

const (
	// maxQueuedNotices bounds each channel's queue.
	maxQueuedNotices = 500
	maxNotice        = 2000
)

func withoutRemovedChannels(o state.Outbox, next model.Topology) state.Outbox {
	o.Queues = maps.Clone(o.Queues)
	maps.DeleteFunc(o.Queues, func(name model.ChannelName, _ []model.Notice) bool { return next.Notifications[name].Driver == "" })
	o.Failed = maps.Clone(o.Failed)
	maps.DeleteFunc(o.Failed, func(name model.ChannelName, _ string) bool { return next.Notifications[name].Driver == "" })
	return o
}

// send queues a notice for the given channels, or for all that take it.
func (e *edit) send(notice model.Notice, to ...model.ChannelName) {
	if len(e.Topology.Notifications) == 0 {
		return
	}
	e.Outbox.Sent++
	notice.Cluster, notice.Time = e.Topology.Cluster, e.at
	// The index would repeat after a recovery from an older state, but not with the generation.
	notice.ID = fmt.Sprintf("%.8s-%d-%s", e.Formation, e.Generation, cmp.Or(notice.ID, strconv.FormatUint(e.Outbox.Sent, 10)))
	notice.Message = fmt.Sprintf("%.*s", maxNotice, notice.Message)
	for _, name := range e.Topology.ChannelNames() {
		if !slices.Contains(to, name) && (len(to) > 0 || !e.Topology.Notifications[name].Takes(notice.Topic, notice.Service)) {
			continue
		}
		queue := e.Outbox.Queues[name]
		if len(queue) >= maxQueuedNotices {
			// News goes before a page does.
			at := max(0, slices.IndexFunc(queue, func(n model.Notice) bool { return !n.Topic.Pages() }))
			queue = slices.Delete(slices.Clone(queue), at, at+1)
		}
		e.Outbox.Queues = with(e.Outbox.Queues, name, append(slices.Clip(queue), notice))
	}
}

// raise tells of something that is wrong until [edit.resolve] has the same subject.
func (e *edit) raise(topic model.Topic, service model.ServiceName, subject, message string) {
	if len(e.Topology.Notifications) > 0 {
		subject = string(service) + "/" + subject
		e.Outbox.Open = with(e.Outbox.Open, subject, topic)
		e.send(model.Notice{Topic: topic, Service: service, Subject: subject, Message: message})
	}
}

func (e *edit) resolve(service model.ServiceName, subject, message string) {
	subject = string(service) + "/" + subject
	if topic, open := e.Outbox.Open[subject]; open {
		e.Outbox.Open = maps.Clone(e.Outbox.Open)
		delete(e.Outbox.Open, subject)
		e.send(model.Notice{Topic: topic, Service: service, Subject: subject, Resolved: true, Message: message})
	}
}

// Notify queues the message of a runbook's step. A repeat has the same id.
type Notify struct {
	Run      model.RunID         `json:"run"`
	Step     runbooks.StepID     `json:"step"`
	Message  string              `json:"message"`
	Channels []model.ChannelName `json:"channels,omitempty"`
}

func (c Notify) apply(e *edit) error {
	run, err := e.run(c.Run)
	if err != nil {
		return err
	}
	e.recordOf(run.ID, "notify", run.Service, c.Message)
	e.send(model.Notice{
		ID: fmt.Sprintf("run-%d-%s", run.ID, c.Step), Topic: model.TopicMessage, Service: run.Service, Run: run.ID, Message: c.Message,
	}, c.Channels...)
	return nil
}

// Delivered takes a notice off a channel's queue. With no ID, it only says how a test or an attempt went.
type Delivered struct {
	Channel model.ChannelName `json:"channel"`
	ID      string            `json:"id"`
	// Rejected is set if the other end will never take it.
	Rejected string `json:"rejected,omitempty"`
	// Failed is the error of a test, or of attempts that go on.
	Failed string `json:"failed,omitempty"`
}

func (c Delivered) apply(e *edit) error {
	queue := e.Outbox.Queues[c.Channel]
	at := slices.IndexFunc(queue, func(n model.Notice) bool { return n.ID == c.ID })
	if _, known := e.Topology.Notifications[c.Channel]; known && (at >= 0 || c.ID == "") {
		e.noteChannel(c.Channel, cmp.Or(c.Rejected, c.Failed))
	}
	if at < 0 {
		return nil
	}
	if c.Rejected != "" {
		e.recordOf(0, "notify", queue[at].Service,
			fmt.Sprintf("%s rejects a notification (%s): %s", c.Channel, c.Rejected, queue[at].Message))
	}
	e.Outbox.Queues = with(e.Outbox.Queues, c.Channel, slices.Delete(slices.Clone(queue), at, at+1))
	return nil
}

// noteChannel records that a channel has failed, and tells the others, or with no failure that it works.
func (e *edit) noteChannel(name model.ChannelName, failure string) {
	_, failed := e.Outbox.Failed[name]
	key := fmt.Sprintf("notifications to %s fail", name)
	if failure == "" {
		if failed {
			e.Outbox.Failed = maps.Clone(e.Outbox.Failed)
			delete(e.Outbox.Failed, name)
			e.recordOf(0, "alert-ended", "", key)
		}
		return
	}
	if e.Outbox.Failed = with(e.Outbox.Failed, name, fmt.Sprintf("%.*s", maxNote, failure)); failed {
		return
	}
	message := key + ": " + e.Outbox.Failed[name]
	e.recordOf(0, "alert", "", message)
	if others := slices.DeleteFunc(e.Topology.ChannelNames(), func(other model.ChannelName) bool {
		return e.Outbox.Failed[other] != "" || !e.Topology.Notifications[other].Takes(model.TopicAlert, "")
	}); len(others) > 0 {
		e.send(model.Notice{Topic: model.TopicAlert, Message: message}, others...)
	}
}
