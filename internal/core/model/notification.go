package model

import (
	"maps"
	"slices"
	"time"
)

// ChannelName names a way to notify people.
type ChannelName string

// ChannelDriver says how a notification is sent.
type ChannelDriver string

// The drivers of channels.
const (
	ChannelWebhook   ChannelDriver = "webhook"
	ChannelSlack     ChannelDriver = "slack"
	ChannelPagerDuty ChannelDriver = "pagerduty"
	ChannelCommand   ChannelDriver = "command"
	ChannelSNS       ChannelDriver = "sns"
)

// Topic says what a notification is about.
type Topic string

// The topics. Only a runbook's notify step and a test have [TopicMessage], which every channel takes.
const (
	TopicBlocked   Topic = "blocked"
	TopicDown      Topic = "down"
	TopicApproval  Topic = "approval"
	TopicBackup    Topic = "backup"
	TopicNoLeader  Topic = "no-leader"
	TopicDegraded  Topic = "degraded"
	TopicRun       Topic = "run"
	TopicDrill     Topic = "drill"
	TopicReadiness Topic = "readiness"
	TopicAlert     Topic = "alert"
	TopicMessage   Topic = "message"
)

// The topics that somebody must act on, and all that a channel can ask for.
var (
	PagingTopics = []Topic{TopicBlocked, TopicDown, TopicApproval, TopicBackup, TopicNoLeader}
	AllTopics    = append(slices.Clip(PagingTopics), TopicDegraded, TopicRun, TopicDrill, TopicReadiness, TopicAlert)
)

// Pages reports whether somebody must act on the topic now.
func (t Topic) Pages() bool { return slices.Contains(PagingTopics, t) }

// Channel is one way to notify people.
type Channel struct {
	Driver ChannelDriver `json:"driver"`
	URL    string        `json:"url,omitempty"`
	// SecretFile or SecretEnv names where each server finds a webhook's signing
	// key, Slack's URL or PagerDuty's routing key.
	SecretFile string  `json:"secret_file,omitempty"`
	SecretEnv  string  `json:"secret_env,omitempty"`
	Run        string  `json:"run,omitempty"`
	On         []Topic `json:"on"`
	// Services are all if empty.
	Services []ServiceName `json:"services,omitempty"`
	// TopicARN is of SNS, and AWS the way to its region.
	TopicARN string `json:"topic_arn,omitempty"`
	AWS      AWS    `json:"aws,omitzero"`
}

// Takes reports whether the channel is for a topic of a service, or of the cluster if that is empty.
func (c Channel) Takes(topic Topic, service ServiceName) bool {
	return (topic == TopicMessage || slices.Contains(c.On, topic)) &&
		(service == "" || len(c.Services) == 0 || slices.Contains(c.Services, service))
}

// ChannelNames lists the channels in order of name.
func (t Topology) ChannelNames() []ChannelName { return slices.Sorted(maps.Keys(t.Notifications)) }

// BreakerState says whether a channel's circuit breaker lets notifications through.
type BreakerState string

// BreakerStates lists every state.
var BreakerStates = []BreakerState{"closed", "half-open", "open"}

// Notice is one notification. Its JSON is a stored format, and a webhook's body.
type Notice struct {
	// ID is the same each time that the notice is sent.
	ID      string      `json:"id"`
	Cluster string      `json:"cluster"`
	Time    time.Time   `json:"time"`
	Topic   Topic       `json:"topic"`
	Service ServiceName `json:"service,omitempty"`
	Run     RunID       `json:"run,omitempty"`
	// Subject is set for something that lasts, and is the same when it is Resolved.
	Subject  string `json:"subject,omitempty"`
	Resolved bool   `json:"resolved,omitempty"`
	Message  string `json:"message"`
}
