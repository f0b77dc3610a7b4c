package route53

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
	"github.com/failoverd/failoverd/internal/testkit/dnstest"
	"github.com/failoverd/failoverd/internal/testkit/fakeroute53"
	"github.com/failoverd/failoverd/internal/testkit/providertest"
)

const zone = providertest.Zone

type rig struct {
	*testing.T
	*fakeroute53.Fake
	options Options
	remote  dnsctl.Remote
	server  string
}

func newRig(t *testing.T) rig {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ACCESS_KEY_ID", "testing")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "testing")
	fake, place := fakeroute53.New(zone, 30*time.Millisecond), dnstest.Loopback(t)
	fake.Answer(t, place, map[string]string{"lb-a.example.net": "192.0.2.10", "lb-b.example.net": "192.0.2.20"})
	api := httptest.NewServer(fake)
	t.Cleanup(api.Close)
	options := Options{Zone: zone, Cluster: providertest.Cluster, Config: func(ctx context.Context) (aws.Config, error) {
		return awsconf.LoadNoRetries(ctx, model.AWS{Endpoint: api.URL}, "")
	}}
	return rig{t, fake, options, New(options), place.Address.String()}
}

func (r rig) apply(epoch fencing.Epoch, records ...dnsctl.Record) error {
	return r.remote.Apply(r.Context(), dnsctl.Change{Service: "orders", Epoch: epoch, Records: records})
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) answers(name, want string) {
	r.Helper()
	if got, err := dnsctl.Lookup(r.Context(), r.server, name); !slices.Equal(got, []string{want}) {
		r.Errorf("%s is %q (%v), want %s", name, got, err, want)
	}
}

// failOnce gives the next call of an operation an error, and counts that operation's calls.
func (r rig) failOnce(operation string, failure *fakeroute53.Error) *atomic.Int32 {
	calls := new(atomic.Int32)
	r.Intercept(func(called string) *fakeroute53.Error {
		if called == operation && calls.Add(1) == 1 {
			return failure
		}
		return nil
	})
	return calls
}

func record(name, target string) dnsctl.Record {
	return dnsctl.Record{Name: name, TTL: 5 * time.Second, Targets: []string{target}}
}

var lostReply = &fakeroute53.Error{Status: http.StatusGatewayTimeout, Code: "GatewayTimeout", Late: true}

func TestConformance(t *testing.T) {
	r := newRig(t)
	providertest.Run(t, providertest.Subject{Provider: r.remote, Server: r.server, Weights: true, Silence: func() func() {
		resumed := make(chan struct{})
		r.Intercept(func(string) *fakeroute53.Error { <-resumed; return nil })
		return func() { close(resumed) }
	}})
}

func TestAliasMovesInOneBatchWithTheOtherRecords(t *testing.T) {
	r := newRig(t)
	for i, place := range []struct{ balancer, address, database string }{{"lb-a.example.net", "192.0.2.10", "192.0.2.1"},
		{"lb-b.example.net", "192.0.2.20", "192.0.2.2"}} {
		apex := record(zone, place.balancer)
		apex.Aliases = map[string]string{"lb-a.example.net": "ZA", "lb-b.example.net": "ZB"}
		for range 2 {
			r.must(r.apply(fencing.Epoch(i+1), apex, record("db."+zone, place.database)))
		}
		r.answers(zone, place.address)
		r.answers("db."+zone, place.database)
		if r.Changes() != i+1 {
			t.Errorf("%d moves took %d batches", i+1, r.Changes())
		}
	}
}

func TestEachCallIsMadeOnceAndNoWriteTwice(t *testing.T) {
	r := newRig(t)
	for i, failure := range []*fakeroute53.Error{fakeroute53.Throttled, fakeroute53.Unavailable, lostReply} {
		calls, epoch := r.failOnce("ChangeResourceRecordSets", failure), fencing.Epoch(i+1)
		err := r.apply(epoch, record("db."+zone, "192.0.2.1"))
		if awsconf.Code(err) != failure.Code || calls.Load() != 1 || strings.Contains(err.Error(), "RequestID") {
			t.Errorf("%s: %d calls ended with %v", failure.Code, calls.Load(), err)
		}
		if r.must(r.apply(epoch, record("db."+zone, "192.0.2.1"))); r.Changes() != i+1 {
			t.Errorf("%s: %d epochs took %d batches", failure.Code, i+1, r.Changes())
		}
	}
}

func TestHealthChecksMoveANameWithNoCall(t *testing.T) {
	r := newRig(t)
	var active atomic.Value
	routes := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path != active.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer routes.Close()
	pair := func(target, path, other, otherPath string) dnsctl.Record {
		paired := record("app."+zone, target)
		paired.Fallback = &dnsctl.Fallback{Target: other, Check: routes.URL + path, TargetCheck: routes.URL + otherPath}
		return paired
	}
	shows := func(path, want string) {
		t.Helper()
		active.Store(path)
		r.answers("app."+zone, want)
	}
	// The checks of an attempt that fails are found by the next.
	r.failOnce("ChangeResourceRecordSets", fakeroute53.Throttled)
	if err := r.apply(1, pair("192.0.2.1", "/a", "192.0.2.2", "/b")); !awsconf.Throttled(err) {
		t.Fatalf("got %v", err)
	}
	for range 2 {
		r.must(r.apply(1, pair("192.0.2.1", "/a", "192.0.2.2", "/b")))
	}
	shows("/a", "192.0.2.1")
	shows("/b", "192.0.2.2")
	shows("/neither", "192.0.2.1")
	r.must(r.apply(2, pair("192.0.2.2", "/b", "192.0.2.1", "/a")))
	shows("/neither", "192.0.2.2")
	if r.HealthChecks() != 2 || r.Changes() != 2 {
		t.Errorf("there are %d health checks after %d batches", r.HealthChecks(), r.Changes())
	}
	if r.must(r.apply(2, record("app."+zone, "192.0.2.2"))); r.HealthChecks() != 0 {
		t.Errorf("%d health checks are left", r.HealthChecks())
	}
}

func TestZoneAndNameServersAreFound(t *testing.T) {
	r := newRig(t)
	if servers, err := r.remote.NameServers(t.Context()); err != nil || len(servers) > 0 {
		t.Errorf("with an endpoint of one's own: got %q, %v", servers, err)
	}
	client, err := (&store{Options: r.options}).open(t.Context())
	r.must(err)
	if servers, err := client.delegation(t.Context()); !slices.Equal(servers, []string{"ns-1.invalid:53", "ns-2.invalid:53"}) {
		t.Errorf("got %q, %v", servers, err)
	}
	for want, edit := range map[string]func(*Options){
		"has no hosted zone named example.org": func(o *Options) { o.Zone = "example.org" },
		"NoSuchHostedZone":                     func(o *Options) { o.ZoneID = "ZWRONG" },
	} {
		options := r.options
		edit(&options)
		if err := New(options).Check(t.Context(), "orders"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
