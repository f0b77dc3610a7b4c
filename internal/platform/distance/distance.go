// Package distance tells the time that a call spends crossing the network from the time that its
// target takes. A login is five round trips or more, which between continents is over a second.
package distance

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	// Farthest is the longest round trip that distance explains. Any more is a slow network.
	Farthest = 400 * time.Millisecond
	// maxExchanges bounds what is noted of a connection that is kept.
	maxExchanges = 32
)

// Meter times the connections that [Dial] makes for one call.
type Meter struct {
	mu    sync.Mutex
	conns []*conn
}

type meterKey struct{}

// Measure returns a context whose connections the meter times.
func Measure(ctx context.Context) (context.Context, *Meter) {
	meter := new(Meter)
	return context.WithValue(ctx, meterKey{}, meter), meter
}

// Travel is how long the call has spent on round trips so far.
func (m *Meter) Travel() (total time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.conns {
		if n := len(c.exchanges); n > 0 {
			// A busy target slows the exchanges and not the handshake, which its kernel answers. A lost SYN does the reverse.
			total += time.Duration(n+1) * min(c.handshake, slices.Sorted(slices.Values(c.exchanges))[n/2], Farthest)
		}
	}
	return total
}

// WithTimeout is [context.WithTimeout], except that the travel does not count.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	began := time.Now()
	ctx, meter := Measure(ctx)
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for left := timeout; left > 0; left = timeout + meter.Travel() - time.Since(began) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(left):
			}
		}
		cancel(context.DeadlineExceeded)
	}()
	return ctx, func() { cancel(nil) }
}

// DialFunc is the type of [net.Dialer.DialContext].
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Dial connects, and has the context's meter, if it has one, time the connection.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return Timed(new(net.Dialer).DialContext)(ctx, network, address)
}

// Timed is [Dial] for another way to connect.
func Timed(dial DialFunc) DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		began := time.Now()
		plain, err := dial(ctx, network, address)
		meter, measured := ctx.Value(meterKey{}).(*Meter)
		if err != nil || !measured {
			return plain, err
		}
		c := &conn{Conn: plain, meter: meter, handshake: time.Since(began)}
		meter.mu.Lock()
		defer meter.mu.Unlock()
		meter.conns = append(meter.conns, c)
		return c, nil
	}
}

// conn times each exchange, from a write to the first answer. Its meter's lock guards it.
type conn struct {
	net.Conn
	meter     *Meter
	handshake time.Duration
	exchanges []time.Duration
	asked     time.Time
}

func (c *conn) Write(p []byte) (int, error) {
	c.meter.mu.Lock()
	if c.asked.IsZero() {
		c.asked = time.Now()
	}
	c.meter.mu.Unlock()
	return c.Conn.Write(p)
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.meter.mu.Lock()
	defer c.meter.mu.Unlock()
	if n > 0 && !c.asked.IsZero() && len(c.exchanges) < maxExchanges {
		c.exchanges, c.asked = append(c.exchanges, time.Since(c.asked)), time.Time{}
	}
	return n, err
}
