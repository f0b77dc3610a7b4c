package lease

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/peer/transport"
)

const length = 2 * time.Second

var revocation = api.Revocation{Formation: "first", Service: "orders", Epoch: 1}

// rig runs grantors on loopback. Their clock moves only when a test moves it.
type rig struct {
	*testing.T
	authority *pki.Authority
	clock     atomic.Int64
	servers   map[model.MemberName]*server
}

type server struct {
	*Grantor
	address model.Address
	stop    func()
}

func newRig(t *testing.T, names ...model.MemberName) *rig {
	r := &rig{T: t, servers: map[model.MemberName]*server{}}
	var err error
	r.authority, err = pki.NewAuthority("test")
	r.must(err)
	for _, name := range names {
		dir := t.TempDir()
		_, err := SaveAdmission(dir, "life", api.Admission{Formation: "first", Grants: map[model.ServiceName]model.Granting{
			"orders": {Version: 1, Length: model.Duration(length), Nodes: []model.MemberName{"db1", "db2"}},
		}})
		r.must(err)
		r.start(name, dir)
	}
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) now() fencing.Instant { return fencing.Instant(r.clock.Load()) }

func (r *rig) advance(d time.Duration) { r.clock.Add(int64(d)) }

func (r *rig) credentials(role model.Role, name model.MemberName) *pki.Credentials {
	creds, err := r.authority.Credentials(model.Identity{Role: role, Name: name})
	r.must(err)
	return creds
}

// background runs the loops until the test ends or stop is called.
func (r *rig) background(loops ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(ctx) })
	}
	stop = func() { cancel(); running.Wait() }
	r.Cleanup(stop)
	return stop
}

func (r *rig) start(name model.MemberName, dir string) *server {
	member, _, err := LoadMember(dir)
	r.must(err)
	log := slog.New(slog.DiscardHandler)
	mux, err := transport.Listen("127.0.0.1:0", r.credentials(model.RoleServer, name), log)
	r.must(err)
	listener := mux.Listener(transport.Lease)
	s := &server{Grantor: NewGrantor(dir, member, r.now, log), address: model.Address(listener.Addr().String())}
	s.stop = r.background(func(ctx context.Context) { _ = mux.Serve(ctx) }, func(ctx context.Context) { s.Serve(ctx, listener) })
	r.servers[name] = s
	return s
}

func (r *rig) dial(ctx context.Context, creds *pki.Credentials, to model.MemberName) (net.Conn, error) {
	return transport.Dial(ctx, creds, model.Identity{Role: model.RoleServer, Name: to}, r.servers[to].address, transport.Lease)
}

// promises asks s1 once.
func (r *rig) promises(creds *pki.Credentials, ask Request) bool {
	l := link{dial: func(ctx context.Context) (net.Conn, error) { return r.dial(ctx, creds, "s1") }}
	return l.Ask(r.Context(), ask, 30*time.Second, 1)
}

func renewal(epoch fencing.Epoch) Request {
	return Request{Formation: "first", Service: "orders", Epoch: epoch, Lease: length}
}

// confirms reports whether s1 confirms the revocation without waiting.
func (r *rig) confirms() bool {
	ctx, cancel := context.WithCancel(r.Context())
	cancel()
	return r.servers["s1"].Revoke(ctx, revocation) == nil
}

func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}
