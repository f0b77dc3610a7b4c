package config

import (
	"cmp"
	"maps"
	"slices"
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

var (
	pagingTopics = []Topic{TopicBlocked, TopicDown, TopicApproval, TopicBackup, TopicNoLeader}
	allTopics    = append(slices.Clip(pagingTopics), TopicDegraded, TopicRun, TopicDrill, TopicReadiness, TopicAlert)
)

// Pages reports whether somebody must act on the topic now.
func (t Topic) Pages() bool { return slices.Contains(pagingTopics, t) }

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
	return (topic == TopicMessage || slices.Contains(c.On, topic)) && (service == "" || len(c.Services) == 0 || slices.Contains(c.Services, service))
}

// ChannelNames lists the channels in order of name.
func (t Topology) ChannelNames() []ChannelName { return slices.Sorted(maps.Keys(t.Notifications)) }

const maxChannels = 32

func (d *decoder) channels(f field) {
	pairs := f.pairs()
	if len(pairs) > maxChannels {
		f.errorf("has %d channels; expected at most %d", len(pairs), maxChannels)
	}
	for _, p := range pairs {
		p.key.name()
		put(&d.topology.Notifications, ChannelName(p.key.node.text), d.channel(p.value))
	}
}

func (d *decoder) channel(f field) Channel {
	o := f.shaped(channelShape)
	c := Channel{On: slices.Clone(pagingTopics), Services: each(o.optional("services"), d.serviceName)}
	if on := o.optional("on"); on.present() {
		c.On = append([]Topic{}, each(on, func(f field) Topic { return oneOf(f, append(slices.Clip(allTopics), "all")...) })...)
	}
	if slices.Contains(c.On, "all") {
		c.On = slices.Clone(allTopics)
	}
	if driver := o.required("driver"); driver.present() {
		c.Driver = oneOf(driver, ChannelWebhook, ChannelSlack, ChannelPagerDuty, ChannelCommand, ChannelSNS)
	}
	if c.Driver != "" && c.Driver != ChannelSNS {
		o.refuse("the "+string(c.Driver)+" driver", "topic_arn", "aws")
	}
	switch user := "the " + string(c.Driver) + " driver"; c.Driver {
	case "":
		return c
	case ChannelCommand:
		c.Run = o.required("run").hook()
		o.refuse(user, "url", "secret_file", "secret_env")
		return c
	case ChannelSNS:
		c.TopicARN, c.AWS = d.snsTopic(o)
		o.refuse(user, "url", "secret_file", "secret_env", "run")
		return c
	case ChannelWebhook:
		c.URL = o.required("url").url()
	case ChannelPagerDuty:
		c.URL = cmp.Or(o.optional("url").url(), "https://events.pagerduty.com/v2/enqueue")
	case ChannelSlack:
		if url := o.optional("url"); url.present() {
			url.errorf("is set, but Slack's URL is a secret; expected it in the file that secret_file names, or in secret_env")
			return c
		}
	}
	o.refuse("the "+string(c.Driver)+" driver", "run")
	if !o.optional("secret_file").present() || !o.optional("secret_env").present() {
		o.either("secret_file", "secret_env")
	}
	c.SecretFile, c.SecretEnv = decodeSecret(o, "secret")
	return c
}

var snsTopicPattern = newPattern(`^arn:[a-z-]+:sns:([a-z0-9-]{1,63}):\d{12}:[\w-]{1,256}(?:\.fifo)?$`)

// snsTopic reads a topic, whose ARN says which region to call.
func (d *decoder) snsTopic(o object) (string, AWS) {
	arn := o.required("topic_arn").matching(snsTopicPattern, "the ARN of a topic, such as arn:aws:sns:us-east-1:123456789012:pages")
	access := d.aws(o.optional("aws"))
	if parts := snsTopicPattern().FindStringSubmatch(arn); parts != nil {
		if own := (object{field: o.optional("aws")}).optional("region"); own.present() && access.Region != parts[1] {
			own.expected("%s, which is the topic's, or nothing", parts[1])
		}
		access.Region = parts[1]
	}
	return arn, access
}
