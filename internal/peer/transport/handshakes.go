package transport

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
)

// queuedConn is a connection whose handshake may have to compute in turns with
// others. Otherwise a crowd of new callers would all stand before a renewal in
// the scheduler's queue. It has no turn once the handshake is over.
type queuedConn struct {
	net.Conn
	turns   chan struct{}
	hasTurn bool
}

// queueHandshakes queues the handshakes of every protocol but the leases' and Raft's.
func queueHandshakes(settings *tls.Config) *tls.Config {
	queuing := settings.Clone()
	queuing.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if !slices.Contains(hello.SupportedProtos, string(Lease)) && !slices.Contains(hello.SupportedProtos, string(Raft)) {
			if err := hello.Conn.(*queuedConn).take(hello.Context()); err != nil {
				return nil, err
			}
		}
		return settings.GetConfigForClient(hello)
	}
	return queuing
}

func (q *queuedConn) take(handshake context.Context) error {
	select {
	case q.turns <- struct{}{}:
		q.hasTurn = true
		return nil
	case <-handshake.Done():
		return handshake.Err()
	}
}

func (q *queuedConn) release() {
	if q.hasTurn {
		q.hasTurn = false
		<-q.turns
	}
}

// Read ends the turn, so that a slow peer holds nobody up. The rest of the
// handshake does not queue again: behind a long queue none would ever finish.
func (q *queuedConn) Read(p []byte) (int, error) {
	q.release()
	return q.Conn.Read(p)
}
