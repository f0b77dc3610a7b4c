// Package notify delivers notices to people: by a signed webhook, Slack,
// PagerDuty, SNS or a hook.
package notify

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/provider/hook"
	"github.com/failoverd/failoverd/internal/provider/webhook"
)

// timeout bounds one attempt.
const timeout = 8 * time.Second

// Send makes one attempt at delivering a notice, from the server whose directory is nodeDir.
func Send(ctx context.Context, channel model.Channel, nodeDir string, notice model.Notice) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch channel.Driver {
	case model.ChannelCommand:
		return command(ctx, channel, nodeDir, notice)
	case model.ChannelSNS:
		return publish(ctx, channel, nodeDir, notice)
	}
	secret, err := secretOf(channel, nodeDir)
	if err != nil {
		return err
	}
	request := webhook.Request{URL: channel.URL, Key: notice.ID}
	switch channel.Driver {
	case model.ChannelWebhook:
		request.Body, err = json.Marshal(notice)
		request.Header = http.Header{"Failoverd-Signature": {sign(secret, time.Now(), request.Body)}}
	case model.ChannelSlack:
		request.URL, request.SecretPath = secret, true
		request.Body, err = json.Marshal(slackMessage(notice))
	case model.ChannelPagerDuty:
		request.Body, err = json.Marshal(pagerDutyEvent(secret, notice))
	default:
		err = fmt.Errorf("this server does not know the driver %q; upgrade it", channel.Driver)
	}
	if err != nil {
		return err
	}
	return webhook.Call(ctx, request)
}

// secretOf reads a channel's secret, which is empty for a hook.
func secretOf(channel model.Channel, nodeDir string) (string, error) {
	what := map[model.ChannelDriver]string{
		model.ChannelWebhook: "the webhook's signing key", model.ChannelSlack: "Slack's URL",
		model.ChannelPagerDuty: "PagerDuty's routing key",
	}[channel.Driver]
	secret, err := webhook.Secret(what, nodeDir, channel.SecretFile, channel.SecretEnv)
	if err == nil && channel.Driver == model.ChannelSlack && !model.IsURL(secret) {
		err = fmt.Errorf("%s does not hold a URL", cmp.Or(channel.SecretFile, "$"+channel.SecretEnv))
	}
	return secret, err
}

// Rejected reports whether the other end has refused the notice itself, so that
// sending it again would only hold up the rest.
func Rejected(err error) bool {
	refusal, ok := errors.AsType[*webhook.StatusError](err)
	final := []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}
	return ok && slices.Contains(final, refusal.Code)
}

// sign covers the time too, so that a receiver can refuse a replay.
func sign(key string, now time.Time, body []byte) string {
	mac := hmac.New(sha256.New, []byte(key))
	fmt.Fprintf(mac, "%d.%s", now.Unix(), body)
	return fmt.Sprintf("t=%d,v1=%x", now.Unix(), mac.Sum(nil))
}

func headline(notice model.Notice) string {
	if notice.Resolved {
		return fmt.Sprintf("[%s] resolved: %s", notice.Cluster, notice.Message)
	}
	return fmt.Sprintf("[%s] %s", notice.Cluster, notice.Message)
}

type slack struct {
	Text     string `json:"text"`
	Markdown bool   `json:"mrkdwn"`
}

// slackMessage escapes what would let a note mention a whole channel, or hide a link.
func slackMessage(notice model.Notice) slack {
	return slack{Text: strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(headline(notice))}
}

// pagerDuty is an event of its Events API, version 2.
type pagerDuty struct {
	RoutingKey string            `json:"routing_key"`
	Action     string            `json:"event_action"`
	DedupKey   string            `json:"dedup_key"`
	Payload    *pagerDutyPayload `json:"payload,omitempty"`
}

type pagerDutyPayload struct {
	Summary   string            `json:"summary"`
	Source    string            `json:"source"`
	Severity  string            `json:"severity"`
	Timestamp time.Time         `json:"timestamp"`
	Component model.ServiceName `json:"component,omitempty"`
	Class     model.Topic       `json:"class"`
	Details   model.Notice      `json:"custom_details"`
}

func pagerDutyEvent(key string, notice model.Notice) pagerDuty {
	// A key may have 255 characters, and a summary 1,024.
	subject := sha256.Sum256([]byte(cmp.Or(notice.Subject, notice.ID)))
	event := pagerDuty{key, "resolve", fmt.Sprintf("%s-%.16x", notice.Cluster, subject), nil}
	if notice.Resolved {
		return event
	}
	summary, severity := headline(notice), "info"
	if notice.Topic.Pages() {
		severity = "critical"
	}
	event.Action, event.Payload = "trigger", &pagerDutyPayload{
		strings.ToValidUTF8(summary[:min(len(summary), 1024)], ""), notice.Cluster, severity,
		notice.Time, notice.Service, notice.Topic, notice,
	}
	return event
}

func command(ctx context.Context, channel model.Channel, nodeDir string, notice model.Notice) error {
	_, err := hook.Ask(ctx, filepath.Join(nodeDir, "hooks"), channel.Run, nil, []string{
		"FAILOVERD_ID=" + notice.ID,
		"FAILOVERD_CLUSTER=" + notice.Cluster,
		"FAILOVERD_TOPIC=" + string(notice.Topic),
		"FAILOVERD_SERVICE=" + string(notice.Service),
		"FAILOVERD_SUBJECT=" + notice.Subject,
		"FAILOVERD_RESOLVED=" + strconv.FormatBool(notice.Resolved),
		"FAILOVERD_MESSAGE=" + notice.Message,
	})
	return err
}
