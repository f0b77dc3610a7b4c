package lease

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// idleLimit outlasts the pause between the renewals of the longest lease.
const idleLimit = 5 * time.Minute

// Sighting is the last renewal that a grantor promised.
type Sighting struct {
	// Epoch is zero if there was none since the grantor started. At and Stamp
	// are then the time of that start, since it may have promised just before.
	Epoch  fencing.Epoch
	Holder model.MemberName
	At     fencing.Instant
	// LiveUntil is when the holder's lease ends, by what it said.
	LiveUntil fencing.Instant
	Progress
}

// Grantor makes one member's promises, for all services.
type Grantor struct {
	member Member
	dir    string
	now    Clock
	log    *slog.Logger
	// wanted changes when there is something to save, and saved after each save.
	wanted, saved watch.Value[struct{}]

	mu       sync.Mutex
	services map[model.ServiceName]*granted
}

type granted struct {
	grantor *fencing.Grantor
	version uint64
	nodes   []model.MemberName
	last    Sighting
	// unsaved is set when the version or the nodes have changed.
	unsaved bool
}

// NewGrantor resumes from a member's state file in dir.
func NewGrantor(dir string, member Member, now Clock, log *slog.Logger) *Grantor {
	g := &Grantor{member: member, dir: dir, now: now, log: log, services: map[model.ServiceName]*granted{}}
	for service, saved := range member.Grants {
		entry := g.entry(service)
		entry.grantor, entry.version, entry.nodes = fencing.NewGrantor(saved.Memory, now()), saved.Version, saved.Nodes
	}
	return g
}

func (g *Grantor) entry(service model.ServiceName) *granted {
	if g.services[service] == nil {
		g.services[service] = &granted{
			grantor: fencing.NewGrantor(fencing.Memory{}, g.now()),
			last:    Sighting{At: g.now(), Progress: Progress{Stamp: time.Now().Round(0)}},
		}
	}
	return g.services[service]
}

// Configure passes on what the committed state says of a service. It is false
// if the grantor already knows of a later version.
func (g *Grantor) Configure(service model.ServiceName, granting model.Granting) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	entry := g.entry(service)
	if granting.Version > entry.version {
		entry.version, entry.nodes, entry.unsaved = granting.Version, granting.Nodes, true
		entry.grantor.Revoke(granting.Revoked)
		entry.grantor.SetLength(granting.Length.Std())
		g.wanted.Set(struct{}{})
	}
	return granting.Version == entry.version && granting.Revoked >= entry.grantor.Revoked()
}

// Last returns the last renewal of a service.
func (g *Grantor) Last(service model.ServiceName) Sighting {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.entry(service).last
}

// Revoke returns once the revocation is on disk and the last promise has run out.
func (g *Grantor) Revoke(ctx context.Context, revocation api.Revocation) error {
	if revocation.Formation != g.member.Formation {
		return model.Errorf(model.CodeForbidden, "this member belongs to an earlier formation of the cluster")
	}
	for {
		_, saved := g.saved.Watch()
		wait := g.TryRevoke(revocation.Service, revocation.Epoch)
		if wait <= 0 {
			return nil
		}
		if !watch.Sleep(ctx, wait, saved) {
			return ctx.Err()
		}
	}
}

// TryRevoke refuses an epoch from now on. It returns how long to wait before
// trying again, which is not above zero once the revocation is confirmed.
func (g *Grantor) TryRevoke(service model.ServiceName, epoch fencing.Epoch) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	grantor := g.entry(service).grantor
	if grantor.Revoked() < epoch {
		grantor.Revoke(epoch)
		g.wanted.Set(struct{}{})
	}
	if at, durable := grantor.ConfirmsAt(epoch); durable {
		return at.Sub(g.now())
	}
	return time.Second
}

// Promise answers a renewal.
func (g *Grantor) Promise(from model.MemberName, r Request) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, entry := g.now(), g.services[r.Service]
	known := r.Formation == g.member.Formation && entry != nil && slices.Contains(entry.nodes, from)
	if !known || !entry.grantor.Promise(r.Epoch, r.Lease, now) {
		return false
	}
	if r.Epoch >= entry.last.Epoch {
		if r.Epoch == entry.last.Epoch && r.Progress.Stamp.Before(entry.last.Stamp) {
			r.Progress = entry.last.Progress // overtaken on another connection
		}
		entry.last = Sighting{r.Epoch, from, now, now.Add(min(r.Remaining, r.Lease)), r.Progress}
	}
	return true
}

// Serve answers renewals and keeps the state file until ctx ends.
func (g *Grantor) Serve(ctx context.Context, listener net.Listener) {
	var loops sync.WaitGroup
	defer loops.Wait()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	loops.Go(func() { g.keepSaved(ctx) })
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		loops.Go(func() { g.answer(ctx, conn.(*tls.Conn)) })
	}
}

func (g *Grantor) answer(ctx context.Context, conn *tls.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.NetConn().Close() })()
	peer, err := pki.PeerIdentity(conn.ConnectionState())
	for l := newLine(conn); err == nil; {
		_ = conn.SetDeadline(time.Now().Add(idleLimit))
		var r Request
		if r, err = receive[Request](l); err == nil {
			err = send(l, reply{g.Promise(peer.Name, r)})
		}
	}
}

func (g *Grantor) keepSaved(ctx context.Context) {
	for failed := false; ; {
		_, wanted := g.wanted.Watch()
		err := g.save(failed)
		if err != nil && !failed {
			g.log.Error("cannot save the state file, so no revocation is confirmed", "error", err)
		}
		failed = err != nil
		if !watch.Sleep(ctx, time.Second, wanted) {
			return
		}
	}
}

func (g *Grantor) save(force bool) error {
	next, changed := g.BeginSave()
	if !force && !changed {
		return nil
	}
	if err := next.save(g.dir); err != nil {
		return err
	}
	g.Saved(next)
	return nil
}

// BeginSave returns what the state file should hold, and whether that is new. Saves must not overlap.
func (g *Grantor) BeginSave() (next Member, news bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	next = Member{g.member.Formation, g.member.Incarnation, map[model.ServiceName]grant{}}
	for service, entry := range g.services {
		memory, changed := entry.grantor.BeginSave(g.now())
		next.Grants[service] = grant{memory, entry.version, entry.nodes}
		news, entry.unsaved = news || changed || entry.unsaved, false
	}
	return next, news
}

// Saved records that a state file is durable.
func (g *Grantor) Saved(member Member) {
	g.mu.Lock()
	for service, saved := range member.Grants {
		g.services[service].grantor.Saved(saved.Memory)
	}
	g.mu.Unlock()
	g.saved.Set(struct{}{})
}
