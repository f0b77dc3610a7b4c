package lease

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
)

// firstRetry is how soon a holder with no lease asks again. A grantor may
// refuse at first because it is still saving the new terms.
const firstRetry = 25 * time.Millisecond

// Holder renews one epoch's lease under one version of the terms.
type Holder struct {
	Formation model.Formation
	Service   model.ServiceName
	Epoch     fencing.Epoch
	Terms     fencing.Terms
	Now       Clock
	Sleep     func(ctx context.Context, d time.Duration, wake <-chan struct{}) bool
	Link      func(grantor model.MemberName) Link
	// Progress and Extended must not block. Extended gets each new deadline.
	Progress func() Progress
	Extended func(fencing.Instant)
}

// Renew keeps the lease until ctx ends. It calls Extended no more once it has returned.
func (h Holder) Renew(ctx context.Context) {
	holder := fencing.NewHolder(h.Terms)
	if !h.Terms.Leased() {
		h.Extended(holder.Deadline())
		return
	}
	interval := h.Terms.Lease / fencing.RenewalsPerLease
	links := map[model.MemberName]Link{}
	for _, grantor := range h.Terms.Grantors() {
		links[grantor] = h.Link(grantor)
		defer links[grantor].Close()
	}
	var mu sync.Mutex
	var calls sync.WaitGroup
	defer calls.Wait()
	sinceDials := interval
	var waits backoff.BackOff = &backoff.ExponentialBackOff{InitialInterval: firstRetry, Multiplier: 2, MaxInterval: interval}
	for {
		// Early retries use only open connections. With a handshake each, the new
		// holders of a region's services would hold up their own first renewals.
		dials := 0
		if sinceDials >= interval/2 {
			// Dial may first give a connection that was opened beforehand, and has broken since.
			dials, sinceDials = 2, 0
		}
		mu.Lock()
		now := h.Now()
		renewal := holder.Begin(now)
		r := Request{h.Formation, h.Service, h.Epoch, h.Terms.Lease, max(0, holder.Deadline().Sub(now)), h.Progress()}
		mu.Unlock()
		for grantor, l := range links {
			calls.Go(func() {
				// The timeout bounds the calls in flight to a silent grantor.
				if !l.Ask(ctx, r, h.Terms.Lease/2, dials) {
					return
				}
				mu.Lock()
				defer mu.Unlock()
				if renewal.Promised(grantor) && ctx.Err() == nil {
					h.Extended(holder.Deadline())
				}
			})
		}
		if r.Remaining > 0 {
			waits = backoff.NewConstantBackOff(interval)
		}
		wait := waits.NextBackOff()
		if sinceDials += wait; !h.Sleep(ctx, wait, nil) {
			return
		}
	}
}

// Link is a holder's way to one grantor.
type Link interface {
	// Ask reports whether the grantor has promised in time. It opens no more than dials new connections.
	Ask(ctx context.Context, r Request, timeout time.Duration, dials int) bool
	Close()
}

// NewLink returns a link over the connections that dial makes.
func NewLink(dial func(context.Context) (net.Conn, error)) Link {
	return &link{dial, make(chan *line, 2)}
}

// link holds the idle connections to one grantor. A call that finds none dials,
// so one that hangs never holds up the next.
type link struct {
	dial func(context.Context) (net.Conn, error)
	idle chan *line
}

func (l *link) Ask(ctx context.Context, r Request, timeout time.Duration, dials int) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for ctx.Err() == nil {
		select {
		case idle := <-l.idle:
			// The grantor may have restarted since this connection was last used.
			if answer, err := l.exchange(ctx, idle, r); err == nil {
				return answer.Promised
			}
		default:
			if dials--; dials < 0 {
				return false
			}
			conn, err := l.dial(ctx)
			if err != nil {
				return false
			}
			if answer, err := l.exchange(ctx, newLine(conn), r); err == nil {
				return answer.Promised
			}
		}
	}
	return false
}

// exchange keeps the connection only after a whole round trip, so that a late
// reply is never taken for the answer to a later request.
func (l *link) exchange(ctx context.Context, conn *line, r Request) (answer reply, err error) {
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	if err = send(conn, r); err == nil {
		answer, err = receive[reply](conn)
	}
	if stop() && err == nil {
		select {
		case l.idle <- conn:
			return answer, nil
		default:
		}
	}
	_ = conn.Close()
	return answer, err
}

func (l *link) Close() {
	for len(l.idle) > 0 {
		_ = (<-l.idle).Close()
	}
}
