package lease

import (
	"context"
	"net"
	"reflect"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/peer/transport"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// keepsRenewing checks that db1 gets a lease from s1, s2 and s3 three times over.
func keepsRenewing(r *rig, dialing func(context.Context, model.MemberName)) {
	var deadline atomic.Int64
	db1 := r.credentials(model.RoleAgent, "db1")
	r.background(Holder{
		Formation: "first", Service: "orders", Epoch: 1, Now: r.now,
		Terms: fencing.Terms{Servers: []model.MemberName{"s1", "s2", "s3"}, Lease: length},
		Sleep: watch.Sleep,
		Link: func(to model.MemberName) Link {
			return NewLink(func(ctx context.Context) (net.Conn, error) {
				dialing(ctx, to)
				return r.dial(ctx, db1, to)
			})
		},
		Progress: func() Progress { return Progress{} },
		Extended: func(until fencing.Instant) { deadline.Store(int64(until)) },
	}.Renew)
	for range 3 {
		r.advance(length)
		r.await("a renewal", func() bool { return deadline.Load() > r.clock.Load() })
		if left := fencing.Instant(deadline.Load()).Sub(r.now()); left >= length {
			r.Fatalf("a lease of %s leaves no margin", left)
		}
	}
}

func TestHolderKeepsRenewing(t *testing.T) {
	keepsRenewing(newRig(t, "s1", "s2", "s3"), func(context.Context, model.MemberName) {})
}

func TestHolderWithNoLeaseKeepsDiallingButNotAtEveryEarlyRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		dials := make(chan time.Duration, 100)
		ctx, cancel := context.WithTimeout(t.Context(), length)
		defer cancel()
		Holder{
			Terms: fencing.Terms{Servers: []model.MemberName{"s1"}, Lease: length},
			Now:   func() fencing.Instant { return fencing.Instant(time.Since(began)) },
			Sleep: watch.Sleep,
			Link: func(model.MemberName) Link {
				return NewLink(func(context.Context) (net.Conn, error) {
					dials <- time.Since(began)
					return nil, net.ErrClosed
				})
			},
			Progress: func() Progress { return Progress{} },
			Extended: func(fencing.Instant) { t.Error("it got a lease from nobody") },
		}.Renew(ctx)
		close(dials)
		interval, last := length/fencing.RenewalsPerLease, <-dials
		if last != 0 {
			t.Errorf("the first dial came after %s", last)
		}
		for at := range dials {
			if gap := at - last; gap < interval/2 || gap > interval {
				t.Errorf("the dial at %s came %s after the last", at, gap)
			}
			last = at
		}
		if last < length-interval {
			t.Errorf("it stopped dialling after %s", last)
		}
	})
}

func TestBrokenSpareDoesNotCostARenewal(t *testing.T) {
	r := newRig(t, "s1")
	spare, other := net.Pipe()
	r.must(other.Close())
	l := link{dial: func(ctx context.Context) (conn net.Conn, err error) {
		if conn, spare = spare, nil; conn != nil {
			return conn, nil
		}
		return r.dial(ctx, r.credentials(model.RoleAgent, "db1"), "s1")
	}}
	if !l.Ask(t.Context(), renewal(1), 30*time.Second, 2) {
		t.Error("no promise came")
	}
}

func TestHungGrantorDoesNotStopRenewals(t *testing.T) {
	r := newRig(t, "s2", "s3")
	mux, err := transport.Listen("127.0.0.1:0", r.credentials(model.RoleServer, "s1"), nil)
	r.must(err)
	// It completes handshakes, and nobody reads the requests.
	r.servers["s1"] = &server{address: model.Address(mux.Listener(transport.Lease).Addr().String())}
	r.background(func(ctx context.Context) { _ = mux.Serve(ctx) })
	var previous atomic.Pointer[context.Context]
	var overlapped atomic.Bool
	keepsRenewing(r, func(ctx context.Context, to model.MemberName) {
		if to != "s1" {
			return
		}
		if call := previous.Swap(&ctx); call != nil && (*call).Err() == nil {
			overlapped.Store(true)
		}
	})
	r.await("a renewal to begin while an earlier one hangs", overlapped.Load)
}

func TestRevocationWaitsForTheLastPromiseAndSurvivesARestart(t *testing.T) {
	r := newRig(t, "s1")
	s1, db1 := r.servers["s1"], r.credentials(model.RoleAgent, "db1")
	waitsOneLease := func() {
		t.Helper()
		r.advance(length - time.Nanosecond)
		if r.confirms() {
			t.Fatal("confirmed while a promise may be running")
		}
		r.advance(time.Nanosecond)
		if !r.confirms() {
			t.Fatal("not confirmed at the end of the last promise")
		}
	}
	r.advance(time.Minute)
	if !r.promises(db1, renewal(1)) {
		t.Fatal("no promise before the revocation")
	}
	_, saved := s1.saved.Watch()
	if r.confirms() || r.promises(db1, renewal(1)) {
		t.Fatal("a fresh revocation must neither confirm nor promise")
	}
	select {
	case <-saved:
	case <-time.After(30 * time.Second):
		t.Fatal("the revocation is not saved")
	}
	waitsOneLease()

	s1.stop()
	r.start("s1", s1.dir)
	if r.promises(db1, renewal(1)) {
		t.Fatal("the restart forgot the revocation")
	}
	waitsOneLease()
	if !r.promises(db1, renewal(2)) {
		t.Error("the next epoch gets no promise")
	}
}

func TestOnlyANodeOfThisFormationGetsAPromise(t *testing.T) {
	r := newRig(t, "s1")
	db1 := r.credentials(model.RoleAgent, "db1")
	for name, c := range map[string]struct {
		from *pki.Credentials
		ask  Request
	}{
		"another agent":              {r.credentials(model.RoleAgent, "db9"), renewal(1)},
		"an admin named like a node": {r.credentials(model.RoleAdmin, "db1"), renewal(1)},
		"another formation":          {db1, Request{Formation: "other", Service: "orders", Epoch: 1, Lease: length}},
		"another service":            {db1, Request{Formation: "first", Service: "other", Epoch: 1, Lease: length}},
		"a longer lease":             {db1, Request{Formation: "first", Service: "orders", Epoch: 1, Lease: 2 * length}},
	} {
		if r.promises(c.from, c.ask) {
			t.Errorf("%s gets a promise", name)
		}
	}
	if err := r.servers["s1"].Revoke(t.Context(), api.Revocation{Formation: "other", Service: "orders", Epoch: 1}); model.CodeOf(err) != model.CodeForbidden {
		t.Errorf("a revocation from another formation gives %v", err)
	}
	if !r.promises(db1, renewal(1)) || r.servers["s1"].Last("orders").Holder != "db1" {
		t.Error("the node itself gets no promise")
	}
}

// The fixture is a stored format: never change it to make this test pass.
func TestFormat1MemberFileStillOpens(t *testing.T) {
	want := Member{"first", "life", map[model.ServiceName]grant{
		"orders": {fencing.Memory{Revoked: 3, Length: 5 * time.Second}, 17, []model.MemberName{"db1", "db2"}},
	}}
	if got, found, err := LoadMember("testdata"); !found || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
