package notify

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
)

// topic is a channel to a fake of SNS that keeps its documented limits, and the calls that it gets.
func topic(t *testing.T, name string) (model.Channel, chan url.Values) {
	for variable, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "",
	} {
		t.Setenv(variable, value)
	}
	calls := make(chan url.Values, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var code string
		action := r.FormValue("Action")
		calls <- r.Form
		switch {
		case name == "Throttling" || name == "NotFound":
			code = name
		case action == "Publish" && (!regexp.MustCompile(`^[ -~]{1,99}$`).MatchString(r.FormValue("Subject")) ||
			len(r.FormValue("Message")) > 256<<10 ||
			strings.HasSuffix(name, ".fifo") != (r.Form.Has("MessageGroupId") && r.Form.Has("MessageDeduplicationId"))):
			code = "InvalidParameter"
		default:
			fmt.Fprintf(w, "<%sResponse><%[1]sResult></%[1]sResult></%[1]sResponse>", action)
			return
		}
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code></Error></ErrorResponse>", code)
	}))
	t.Cleanup(server.Close)
	return model.Channel{Driver: model.ChannelSNS, TopicARN: "arn:aws:sns:us-west-2:123456789012:" + name,
		AWS: model.AWS{Region: "us-west-2", Endpoint: server.URL}}, calls
}

func TestSNSGivesProgramsTheNoticeAndPeopleItsHeadline(t *testing.T) {
	channel, calls := topic(t, "pages")
	long := notice
	long.Message = strings.Repeat("é<\n", 100_000)
	for _, each := range []model.Notice{notice, long} {
		if err := Send(t.Context(), channel, "", each); err != nil {
			t.Fatal(err)
		}
	}
	call := <-calls
	var message struct{ Default, Email string }
	var got model.Notice
	if json.Unmarshal([]byte(call.Get("Message")), &message) != nil || json.Unmarshal([]byte(message.Default), &got) != nil || got != notice ||
		message.Email != headline(notice) || call.Get("TopicArn") != channel.TopicARN || !strings.Contains(call.Encode(), "StringValue=blocked") {
		t.Errorf("got %v", call)
	}
}

func TestFIFOTopicCanTellARepeat(t *testing.T) {
	channel, calls := topic(t, "pages.fifo")
	var ids []string
	for _, id := range []string{"n-1", "n-1", "n-2"} {
		each := notice
		each.ID = id
		if err := Send(t.Context(), channel, "", each); err != nil {
			t.Fatal(err)
		}
		ids = append(ids, (<-calls).Get("MessageDeduplicationId"))
	}
	if ids[0] != ids[1] || ids[0] == ids[2] {
		t.Errorf("got %q", ids)
	}
}

func TestSNSIsCalledOnceAndItsRefusalsDropNoNotice(t *testing.T) {
	for _, code := range []string{"Throttling", "NotFound"} {
		channel, calls := topic(t, code)
		err := Send(t.Context(), channel, "", notice)
		if err == nil || !strings.Contains(err.Error(), "Publish") || Rejected(err) || len(calls) != 1 {
			t.Errorf("%d calls gave %v", len(calls), err)
		}
		if err := CheckTopic(t.Context(), channel, ""); err == nil || !strings.Contains(err.Error(), code) {
			t.Errorf("the check gave %v", err)
		}
	}
	channel, calls := topic(t, "pages")
	if err := CheckTopic(t.Context(), channel, ""); err != nil || (<-calls).Get("Action") != "GetTopicAttributes" {
		t.Errorf("the check gave %v", err)
	}
}
