//go:build linux

package standin

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/peer/transport"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// promotion is about what PostgreSQL takes from the request to its first commit.
	promotion = 100 * time.Millisecond

	systemID wal.SystemID = "7000000000000000001"
	// logEnd is where every log ends, since nothing is written.
	logEnd wal.LSN = 0x3000000
)

// tenure is the node's right to write.
type tenure struct {
	guard.Grant
	// promoted is the last epoch in which it has written.
	promoted fencing.Epoch
}

type heldTerms struct {
	epoch   fencing.Epoch
	version fencing.TermsVersion
}

func (n *Node) held(a model.Assignment) []heldTerms {
	if a.Holder != n.Dir.Identity.Name || a.Epoch <= a.Revoked {
		return nil
	}
	return []heldTerms{{a.Epoch, a.Terms.Version}}
}

// hold renews a lease, and begins to write once it has one.
func (n *Node) hold(ctx context.Context, held heldTerms) {
	a := n.assignment.Get()
	if a.Epoch != held.epoch || a.Terms.Version != held.version {
		return
	}
	var promoting sync.WaitGroup
	defer promoting.Wait()
	promoting.Go(func() {
		t, err := n.tenure.Until(ctx, func(t tenure) bool { return t.Terms == held.version })
		if err == nil && t.promoted < a.Epoch && watch.Sleep(ctx, promotion, nil) {
			n.tenure.Update(func(t *tenure) bool { t.promoted = a.Epoch; return true })
			n.Tell(Event{Kind: Writing, Service: a.Service, Epoch: a.Epoch, At: monotonic.Now()})
		}
		n.news.Set(struct{}{})
	})
	lease.Holder{
		Formation: n.member.Formation, Service: a.Service, Epoch: a.Epoch, Terms: a.Terms, Now: monotonic.Now,
		Sleep: watch.Sleep,
		Link: func(grantor model.MemberName) lease.Link {
			return lease.NewLink(func(ctx context.Context) (net.Conn, error) { return n.dial(ctx, a, grantor) })
		},
		Progress: func() lease.Progress {
			return lease.Progress{Stamp: time.Now(), Flushed: wal.Position{Timeline: a.Lineage.Current(), LSN: logEnd}, FlushedAt: time.Now()}
		},
		Extended: func(deadline fencing.Instant) {
			n.tenure.Update(func(t *tenure) bool {
				if held.version >= t.Terms {
					t.Grant = guard.Grant{Epoch: a.Epoch, Terms: held.version, Deadline: deadline}
				}
				return true
			})
			n.Tell(Event{Kind: Extended, Service: a.Service, Epoch: a.Epoch, At: monotonic.Now(), Deadline: deadline})
		},
	}.Renew(ctx)
}

func (n *Node) dial(ctx context.Context, a model.Assignment, grantor model.MemberName) (net.Conn, error) {
	peer, address := model.Identity{Role: model.RoleAgent, Name: grantor}, a.Database.Nodes[grantor].Address
	if server, ok := a.Servers[grantor]; ok {
		peer.Role, address = model.RoleServer, server
	}
	conn, err := transport.Dial(ctx, n.Dir.Credentials, peer, address, transport.Lease)
	if err != nil || !n.TimeRenewals {
		return conn, err
	}
	return &timed{Conn: conn, tell: func(took time.Duration) {
		n.Tell(Event{Kind: Answered, Service: a.Service, Epoch: a.Epoch, At: monotonic.Now(), Grantor: grantor, Took: took})
	}}, nil
}

// timed tells how long each request waited, whether or not an answer came.
type timed struct {
	net.Conn
	sent time.Time
	tell func(time.Duration)
}

func (t *timed) Write(p []byte) (int, error) {
	t.sent = time.Now()
	return t.Conn.Write(p)
}

func (t *timed) Read(p []byte) (int, error) {
	defer func() { t.tell(time.Since(t.sent)) }()
	return t.Conn.Read(p)
}

func (n *Node) writes() bool {
	t := n.tenure.Get()
	return t.promoted != 0 && t.promoted == t.Epoch && monotonic.Now() < t.Deadline
}

func (n *Node) report() model.Report {
	a, t := n.assignment.Get(), n.tenure.Get()
	report := model.Report{Incarnation: n.member.Incarnation, Epoch: a.Epoch, Phase: model.PhaseWaiting}
	holds := a.Holder == n.Dir.Identity.Name
	if !holds && a.Epoch <= 1 && !a.Writing {
		report.Empty = true
		return report
	}
	report.SystemID, report.Position = systemID, wal.Position{Timeline: max(1, a.Lineage.Current()), LSN: logEnd}
	switch {
	case !holds:
		last := n.grantor.Last(a.Service)
		report.Phase, report.Replayed, report.Stamp, report.CaughtUp = model.PhaseStandby, logEnd, last.Stamp, last.FlushedAt
		report.Renewed = last.Epoch == a.Epoch && monotonic.Now().Sub(last.At) < a.Length.Std()
		report.Streaming = report.Renewed || !a.Terms.Leased()
		report.Hearing = report.Streaming
	case t.promoted < a.Epoch:
		report.Phase = model.PhasePromoting
	case n.writes():
		report.Phase, report.Terms, report.Stamp, report.Lineage = model.PhasePrimary, t.Terms, time.Now(), slices.Clone(a.Lineage)
		if last := len(a.Lineage) - 1; last > 0 {
			report.Lineage[last].LSN = logEnd
		}
	}
	return report
}

func (n *Node) routes() http.Handler {
	mux := http.NewServeMux()
	api.Handle(mux, api.RouteRevoke, func(ctx context.Context, r api.Request[api.Revocation]) (api.Empty, error) {
		return api.Empty{}, n.grantor.Revoke(ctx, r.Body)
	})
	api.Handle(mux, api.RouteInspect, func(context.Context, api.Request[api.Empty]) (model.Report, error) { return n.report(), nil })
	return mux
}
