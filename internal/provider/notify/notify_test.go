package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
)

var notice = model.Notice{ID: "n-1", Cluster: "boxoffice", Topic: model.TopicBlocked, Service: "orders",
	Subject: "orders/blocked", Message: "<!channel> & $(echo ran)\r\nX: y"}

type received struct {
	header http.Header
	body   []byte
}

// endpoint answers with a status, and returns its URL and what it was sent.
func endpoint(t *testing.T, status int) (string, chan received) {
	got := make(chan received, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- received{r.Header, body}
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server.URL, got
}

func send(t *testing.T, channel model.Channel, secret string, notice model.Notice) error {
	dir := t.TempDir()
	channel.SecretFile = "secret"
	if err := os.WriteFile(filepath.Join(dir, "secret"), []byte("\ufeff"+secret+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return Send(t.Context(), channel, dir, notice)
}

func TestWebhookIsSignedAndKeyed(t *testing.T) {
	url, got := endpoint(t, http.StatusNoContent)
	if err := send(t, model.Channel{Driver: model.ChannelWebhook, URL: url}, "key", notice); err != nil {
		t.Fatal(err)
	}
	r := <-got
	stamp, signature, _ := strings.Cut(strings.TrimPrefix(r.header.Get("Failoverd-Signature"), "t="), ",v1=")
	mac := hmac.New(sha256.New, []byte("key"))
	mac.Write(append([]byte(stamp+"."), r.body...))
	var decoded model.Notice
	if err := json.Unmarshal(r.body, &decoded); err != nil || decoded != notice || hex.EncodeToString(mac.Sum(nil)) != signature ||
		r.header.Get("Idempotency-Key") != "n-1" {
		t.Errorf("got %v %s", r.header, r.body)
	}
}

func TestSlackGetsPlainTextAndItsURLStaysSecret(t *testing.T) {
	url, got := endpoint(t, http.StatusForbidden)
	err := send(t, model.Channel{Driver: model.ChannelSlack}, url+"/services/SECRET", notice)
	var message slack
	if json.Unmarshal((<-got).body, &message) != nil || !strings.HasPrefix(message.Text, "[boxoffice] &lt;!channel&gt; &amp; $(echo ran)") {
		t.Errorf("got %+v", message)
	}
	if err == nil || strings.Contains(err.Error(), "SECRET") || Rejected(err) {
		t.Errorf("got %v", err)
	}
}

func TestPagerDutyIncidentIsResolvedByItsKey(t *testing.T) {
	url, got := endpoint(t, http.StatusAccepted)
	long, resolved := notice, notice
	long.Message, resolved.ID, resolved.Resolved = strings.Repeat("é", 2000), "n-2", true
	var events [2]pagerDuty
	for i, each := range []model.Notice{long, resolved} {
		if err := errors.Join(send(t, model.Channel{Driver: model.ChannelPagerDuty, URL: url}, "route", each),
			json.Unmarshal((<-got).body, &events[i])); err != nil {
			t.Fatal(err)
		}
	}
	if first := events[0]; first.Action != "trigger" || first.RoutingKey != "route" ||
		first.Payload.Severity != "critical" || len(first.Payload.Summary) > 1024 ||
		events[1].Action != "resolve" || events[1].DedupKey != first.DedupKey {
		t.Errorf("got %+v", events)
	}
}

func TestHookGetsTheMessageAsText(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(os.Mkdir(dir+"/hooks", 0o700),
		os.WriteFile(dir+"/hooks/page", []byte("#!/bin/sh\nprintf %s \"$FAILOVERD_MESSAGE\" >\"$0.out\"\n"), 0o700),
		Send(t.Context(), model.Channel{Driver: model.ChannelCommand, Run: "page"}, dir, notice)); err != nil {
		t.Fatal(err)
	}
	if said, _ := os.ReadFile(dir + "/hooks/page.out"); string(said) != notice.Message {
		t.Errorf("got %q", said)
	}
}

func TestBreakerOpensOnFailuresButNotOnRejections(t *testing.T) {
	t.Setenv("KEY", "key")
	for status, calls := range map[int]int{http.StatusBadGateway: tripAfter, http.StatusBadRequest: 10} {
		url, got := endpoint(t, status)
		breaker := NewBreaker()
		for range 10 {
			_ = breaker.Send(t.Context(), model.Channel{Driver: model.ChannelWebhook, URL: url, SecretEnv: "KEY"}, "", notice)
		}
		if len(got) != calls || (breaker.Trouble() != nil) != (calls == tripAfter) {
			t.Errorf("%d: %d calls, and %v", status, len(got), breaker.Trouble())
		}
	}
}
