package notify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
)

// maxSNSText keeps a message within SNS's 256 KiB, though it is there three times and escaped twice.
const maxSNSText = 8000

func snsClient(ctx context.Context, channel model.Channel, nodeDir string) (*sns.Client, error) {
	cfg, err := awsconf.LoadNoRetries(ctx, channel.AWS, nodeDir)
	if err != nil {
		return nil, err
	}
	return sns.NewFromConfig(cfg), nil
}

// CheckTopic says why this server could not reach an SNS channel's topic. It publishes nothing.
func CheckTopic(ctx context.Context, channel model.Channel, nodeDir string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	client, err := snsClient(ctx, channel, nodeDir)
	if err == nil {
		_, err = client.GetTopicAttributes(ctx, &sns.GetTopicAttributesInput{TopicArn: &channel.TopicARN})
	}
	return err
}

// publish sends programs the notice as a webhook gets it, and people its headline. No
// refusal is [Rejected]: the notice is cut to fit, so the fault is with the topic.
func publish(ctx context.Context, channel model.Channel, nodeDir string, notice model.Notice) error {
	client, err := snsClient(ctx, channel, nodeDir)
	if err != nil {
		return err
	}
	notice.Message = fmt.Sprintf("%.*s", maxSNSText, notice.Message)
	body, err := json.Marshal(notice)
	if err != nil {
		return err
	}
	text := func(value string) types.MessageAttributeValue {
		return types.MessageAttributeValue{DataType: new("String"), StringValue: &value}
	}
	input := &sns.PublishInput{
		TopicArn: &channel.TopicARN, Subject: new(subject(notice)),
		MessageAttributes: map[string]types.MessageAttributeValue{"topic": text(string(notice.Topic))},
	}
	if notice.Service != "" {
		input.MessageAttributes["service"] = text(string(notice.Service))
	}
	if strings.HasSuffix(channel.TopicARN, ".fifo") {
		input.MessageGroupId = &notice.Cluster
		input.MessageDeduplicationId = new(fmt.Sprintf("%x", sha256.Sum256([]byte(notice.Cluster+"/"+notice.ID))))
	} else {
		input.MessageStructure = new("json")
		byProtocol := map[string]string{"default": string(body), "email": headline(notice), "sms": *input.Subject}
		if body, err = json.Marshal(byProtocol); err != nil {
			return err
		}
	}
	input.Message = new(string(body))
	if _, err := client.Publish(ctx, input); err != nil {
		return fmt.Errorf("publish to %s: %w", channel.TopicARN, cmp.Or(ctx.Err(), err))
	}
	return nil
}

// subject is the headline as SNS takes it: one line of ASCII, under 100 characters.
func subject(notice model.Notice) string {
	return fmt.Sprintf("%.99s", strings.Map(func(c rune) rune {
		if c < ' ' || c > '~' {
			return '?'
		}
		return c
	}, strings.Join(strings.Fields(headline(notice)), " ")))
}
