package fencing_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/fencing/command"
	"github.com/failoverd/failoverd/fencing/ec2"
	"github.com/failoverd/failoverd/fencing/webhook"
	"github.com/failoverd/failoverd/internal/testkit/cloudtest"
)

// A mood is how the world behind a fencer behaves.
type mood string

const (
	willing    mood = "willing"
	refusing   mood = "refusing"
	unfinished mood = "unfinished" // It takes the request, and never does the work.
	absent     mood = "absent"
	unknown    mood = "unknown" // It answers, but knows nothing of the primary.
)

// A rig makes a fencer, and tells whether the primary is really fenced.
type rig func(*testing.T, mood) (_ fencing.Fencer, fenced func() bool)

func serve(t *testing.T, m mood, handler http.Handler) string {
	server := httptest.NewServer(handler)
	if t.Cleanup(server.Close); m == absent {
		server.Close()
	}
	return server.URL
}

func access(url string) ec2.Config {
	return func(context.Context) (aws.Config, error) {
		return aws.Config{Region: "sa-east-1", BaseEndpoint: &url, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}, nil
	}
}

func cloud(m mood) *cloudtest.Cloud {
	region := map[bool]string{false: "sa-east-1", true: "us-east-1"}[m == unknown]
	return &cloudtest.Cloud{
		Delay:    map[bool]time.Duration{false: 10 * time.Millisecond, true: time.Hour}[m == unfinished],
		Down:     map[mood][]string{refusing: {"sa-east-1"}}[m],
		Machines: map[string]*cloudtest.Machine{"i-1": {Region: region, State: "running"}},
		Groups:   map[string]*cloudtest.Group{"sg-1": {Region: region, Inbound: []string{"10.0.0.0/16", "10.1.0.0/16"}}},
	}
}

func locked(c *cloudtest.Cloud, look func() bool) func() bool {
	return func() (is bool) { c.With(func() { is = look() }); return is }
}

var rigs = map[string]rig{
	"ec2": func(t *testing.T, m mood) (fencing.Fencer, func() bool) {
		c := cloud(m)
		return ec2.Instance(access(serve(t, m, c)), "i-1"), locked(c, func() bool { return c.Machines["i-1"].State == "stopped" })
	},
	"security-group": func(t *testing.T, m mood) (fencing.Fencer, func() bool) {
		c := cloud(m)
		return ec2.SecurityGroup(access(serve(t, m, c)), "sg-1", 10*time.Millisecond), locked(c,
			func() bool { return len(c.Groups["sg-1"].Inbound) == 0 })
	},
	"command": func(t *testing.T, m mood) (fencing.Fencer, func() bool) {
		dir := t.TempDir()
		script := map[mood]string{willing: `echo "$FAILOVERD_FROM_NODE $FAILOVERD_FENCED_EPOCH" > "$1"`,
			refusing: "exit 1", unfinished: "sleep 60", unknown: "kill -9 $$"}[m]
		if m != absent {
			// Nothing else forks while the file is open, since these tests are not parallel.
			if err := os.WriteFile(filepath.Join(dir, "off"), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
				t.Fatal(err)
			}
		}
		return command.New(dir, "off", filepath.Join(dir, "done")), func() bool {
			done, _ := os.ReadFile(filepath.Join(dir, "done"))
			return string(done) == "db1 7\n"
		}
	},
	"webhook": func(t *testing.T, m mood) (fencing.Fencer, func() bool) {
		var fenced atomic.Bool
		url := serve(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var got fencing.Order
			err := json.NewDecoder(r.Body).Decode(&got)
			fenced.Store(m == willing && err == nil && got.Node == "db1" && got.Epoch == 7 && r.Header.Get("Authorization") == "Bearer hunter2")
			w.WriteHeader(map[mood]int{willing: http.StatusOK, refusing: http.StatusServiceUnavailable,
				unfinished: http.StatusAccepted, unknown: http.StatusNotFound}[m])
		}))
		return webhook.New(url, func() (string, error) { return "hunter2", nil }), fenced.Load
	},
}

func order(announce func(undo string) error) fencing.Order {
	return fencing.Order{Service: "orders", Region: "a", Node: "db1", Epoch: 7, Run: 1,
		Announce: func(_ context.Context, undo string) error { return announce(undo) }}
}

func allow(string) error { return nil }

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestEveryFencerConforms(t *testing.T) {
	for name, rig := range rigs {
		t.Run(name+"/confirms only what is done, also twice", func(t *testing.T) {
			fencer, fenced := rig(t, willing)
			for range 2 {
				if evidence, err := fencer.Fence(within(t, time.Minute), order(allow)); err != nil || evidence == "" || !fenced() {
					t.Fatalf("got %q and %v, and fenced is %v", evidence, err, fenced())
				}
			}
		})
		t.Run(name+"/changes nothing in a check or unannounced", func(t *testing.T) {
			fencer, fenced := rig(t, willing)
			if err := fencer.Check(t.Context()); err != nil {
				t.Fatal(err)
			}
			deposed := errors.New("deposed")
			_, err := fencer.Fence(within(t, time.Minute), order(func(string) error { return deposed }))
			// A change that was begun would show by the third look.
			for range 3 {
				if time.Sleep(10 * time.Millisecond); !errors.Is(err, deposed) || fenced() {
					t.Fatalf("got %v, and fenced is %v", err, fenced())
				}
			}
		})
		for _, m := range []mood{refusing, unfinished, absent, unknown} {
			t.Run(name+"/has no proof from a world that is "+string(m), func(t *testing.T) {
				fencer, _ := rig(t, m)
				evidence, err := fencer.Fence(within(t, 150*time.Millisecond), order(allow))
				if err == nil || evidence != "" || strings.Contains(err.Error(), "hunter2") {
					t.Fatalf("got %q and %v", evidence, err)
				}
				if m == absent && fencer.Check(t.Context()) == nil {
					t.Error("its check passes")
				}
			})
		}
	}
}

func TestInstanceIsFencedThroughALostReplyAndThrottling(t *testing.T) {
	c := cloud(willing)
	c.Lose, c.Throttle = map[string]int{"StopInstances": 1}, map[string]int{"DescribeInstances": 2}
	fencer := ec2.Instance(access(serve(t, willing, c)), "i-1")
	if _, err := fencer.Fence(t.Context(), order(allow)); err == nil {
		t.Fatal("a lost reply confirms")
	}
	if evidence, err := fencer.Fence(within(t, time.Minute), order(allow)); err != nil || evidence != "the instance i-1 is stopped" {
		t.Fatalf("got %q and %v", evidence, err)
	}
}

func TestOnlyAnInstanceThatIsOffIsFenced(t *testing.T) {
	for state, want := range map[string]bool{"terminated": true, "stopped": true, "stopping": false, "pending": false} {
		c := cloud(willing)
		c.Machines["i-1"].State = state
		patience := map[bool]time.Duration{true: time.Minute, false: 100 * time.Millisecond}[want]
		if _, err := ec2.Instance(access(serve(t, willing, c)), "i-1").Fence(within(t, patience), order(allow)); (err == nil) != want {
			t.Errorf("an instance that is %s gives %v", state, err)
		}
	}
}

func TestAnotherServersPageIsNoEmptyGroup(t *testing.T) {
	url := serve(t, willing, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html></html>")) }))
	_, err := ec2.SecurityGroup(access(url), "sg-1", 0).Fence(t.Context(), order(allow))
	if err == nil || !strings.Contains(err.Error(), "not one of EC2's") {
		t.Fatalf("got %v", err)
	}
}

func TestGroupMustStayEmptyWhileConnectionsEnd(t *testing.T) {
	c := cloud(willing)
	var undo string
	url := serve(t, willing, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		c.ServeHTTP(reply, r)
		if r.Form.Get("Action") == "DescribeSecurityGroups" && !strings.Contains(reply.Body.String(), "<ipPermissions>") {
			c.With(func() { c.Groups["sg-1"].Inbound = []string{"10.9.0.0/16"} })
		}
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}))
	_, err := ec2.SecurityGroup(access(url), "sg-1", 50*time.Millisecond).Fence(within(t, time.Minute),
		order(func(text string) error { undo += text; return nil }))
	if err == nil || !strings.Contains(err.Error(), "an inbound rule again") {
		t.Errorf("got %v", err)
	}
	if !strings.Contains(undo, "tcp 5432-5432 from 10.0.0.0/16, tcp 5432-5432 from 10.1.0.0/16") {
		t.Errorf("the rules of every page should be announced: %q", undo)
	}
}
