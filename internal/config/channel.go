package config

import (
	"cmp"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
)

const maxChannels = 32

func (d *decoder) channels(f field) {
	pairs := f.pairs()
	if len(pairs) > maxChannels {
		f.errorf("has %d channels; expected at most %d", len(pairs), maxChannels)
	}
	for _, p := range pairs {
		p.key.name()
		put(&d.topology.Notifications, model.ChannelName(p.key.node.text), d.channel(p.value))
	}
}

func (d *decoder) channel(f field) model.Channel {
	o := f.shaped(channelShape)
	c := model.Channel{On: slices.Clone(model.PagingTopics), Services: each(o.optional("services"), d.serviceName)}
	if on := o.optional("on"); on.present() {
		c.On = append([]model.Topic{}, each(on, func(f field) model.Topic { return oneOf(f, append(slices.Clip(model.AllTopics), "all")...) })...)
	}
	if slices.Contains(c.On, "all") {
		c.On = slices.Clone(model.AllTopics)
	}
	if driver := o.required("driver"); driver.present() {
		c.Driver = oneOf(driver, model.ChannelWebhook, model.ChannelSlack, model.ChannelPagerDuty, model.ChannelCommand, model.ChannelSNS)
	}
	if c.Driver != "" && c.Driver != model.ChannelSNS {
		o.refuse("the "+string(c.Driver)+" driver", "topic_arn", "aws")
	}
	switch user := "the " + string(c.Driver) + " driver"; c.Driver {
	case "":
		return c
	case model.ChannelCommand:
		c.Run = o.required("run").hook()
		o.refuse(user, "url", "secret_file", "secret_env")
		return c
	case model.ChannelSNS:
		c.TopicARN, c.AWS = d.snsTopic(o)
		o.refuse(user, "url", "secret_file", "secret_env", "run")
		return c
	case model.ChannelWebhook:
		c.URL = o.required("url").url()
	case model.ChannelPagerDuty:
		c.URL = cmp.Or(o.optional("url").url(), "https://events.pagerduty.com/v2/enqueue")
	case model.ChannelSlack:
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
func (d *decoder) snsTopic(o object) (string, model.AWS) {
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
