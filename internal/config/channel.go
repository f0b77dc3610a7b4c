package config

import (
	"cmp"
	"slices"
	"strings"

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
		put(&d.topology.Notifications, model.ChannelName(p.key.node.Text), d.channel(p.value))
	}
}

func (d *decoder) channel(f field) model.Channel {
	o := f.object()
	c := model.Channel{On: slices.Clone(model.PagingTopics), Services: each(o.optional("services"), d.serviceName)}
	if on := o.optional("on"); on.present() {
		c.On = append([]model.Topic{}, each(on, chosen[model.Topic])...)
	}
	if slices.Contains(c.On, "all") {
		c.On = slices.Clone(model.AllTopics)
	}
	if c.Driver = chosen[model.ChannelDriver](o.required("driver")); c.Driver == "" {
		return c
	}
	if url := o.optional("url"); url.present() && c.Driver == model.ChannelSlack {
		url.errorf("is set, but Slack's URL is a secret; expected it in the file that secret_file names, or in secret_env")
		return c
	}
	o.refuseUnused("the "+string(c.Driver)+" driver", string(c.Driver))
	switch c.Driver {
	case model.ChannelCommand:
		c.Run = o.required("run").hook()
		return c
	case model.ChannelSNS:
		c.TopicARN, c.AWS = d.snsTopic(o)
		return c
	case model.ChannelWebhook:
		c.URL = o.required("url").url()
	case model.ChannelPagerDuty:
		c.URL = cmp.Or(o.optional("url").url(), "https://events.pagerduty.com/v2/enqueue")
	}
	if !o.optional("secret_file").present() || !o.optional("secret_env").present() {
		o.either("secret_file", "secret_env")
	}
	c.SecretFile, c.SecretEnv = decodeSecret(o, "secret")
	return c
}

// snsTopic reads a topic, whose ARN says which region to call.
func (d *decoder) snsTopic(o object) (string, model.AWS) {
	arn := o.required("topic_arn").matching("the ARN of a topic, such as arn:aws:sns:us-east-1:123456789012:pages")
	access := d.aws(o.optional("aws"))
	if arn != "" {
		region := strings.Split(arn, ":")[3]
		if own := o.optional("aws").optional("region"); own.present() && access.Region != region {
			own.expected("%s, which is the topic's, or nothing", region)
		}
		access.Region = region
	}
	return arn, access
}
