package iam

import "github.com/failoverd/failoverd/internal/core/model"

func topics(t model.Topology) (all []need) {
	for _, name := range t.ChannelNames() {
		if channel := t.Notifications[name]; channel.Driver == model.ChannelSNS {
			all = append(all, need{channel.AWS, []string{"sns:GetTopicAttributes", "sns:Publish"}, []string{channel.TopicARN}, nil})
		}
	}
	return all
}
