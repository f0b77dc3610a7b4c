// Package transport carries several protocols on one mutual-TLS port, told
// apart by ALPN, so that each has connections and queues of its own.
package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
)

// Protocol is an ALPN name.
type Protocol string

// The protocols.
const (
	HTTP  Protocol = "http/1.1"
	Raft  Protocol = "failoverd-raft/1"
	Lease Protocol = "failoverd-lease/1"
)

const handshakeTimeout = 5 * time.Second

// Mux accepts connections and hands each to its protocol's listener.
type Mux struct {
	listener net.Listener
	creds    *pki.Credentials
	log      *slog.Logger
	// turns leaves half of the cores free of the API's handshakes.
	turns chan struct{}

	mu         sync.Mutex
	listeners  map[Protocol]*listener
	lastWarned time.Time
}

// Listen binds the address.
func Listen(address model.Address, creds *pki.Credentials, log *slog.Logger) (*Mux, error) {
	tcp, err := net.Listen("tcp", string(address))
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", address, err)
	}
	turns := make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))
	return &Mux{listener: tcp, creds: creds, log: log, turns: turns, listeners: map[Protocol]*listener{}}, nil
}

// Listener starts accepting a protocol, whose connections were closed until
// now. They are all of type *tls.Conn, with the handshake done.
func (m *Mux) Listener(protocol Protocol) net.Listener {
	l := &listener{addr: m.listener.Addr(), conns: make(chan net.Conn), closed: make(chan struct{})}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listeners[protocol] = l
	return l
}

// Serve accepts connections until ctx ends.
func (m *Mux) Serve(ctx context.Context) error {
	var handshakes sync.WaitGroup
	defer handshakes.Wait()
	defer context.AfterFunc(ctx, func() { _ = m.listener.Close() })()
	settings := queueHandshakes(m.creds.ServerTLS(string(Lease), string(Raft), string(HTTP)))
	for {
		conn, err := m.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return nil
		case err != nil:
			// Out of file descriptors, most likely: the leases on open connections go on.
			m.warn("cannot accept a connection", m.listener.Addr(), err)
			time.Sleep(50 * time.Millisecond)
		default:
			handshakes.Go(func() { m.dispatch(ctx, &queuedConn{Conn: conn, turns: m.turns}, settings) })
		}
	}
}

func (m *Mux) dispatch(ctx context.Context, raw *queuedConn, settings *tls.Config) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn := tls.Server(raw, settings)
	err := conn.HandshakeContext(ctx)
	raw.release()
	if err != nil {
		if _, isCertificate := errors.AsType[*tls.CertificateVerificationError](err); isCertificate {
			m.warn("refused a connection", conn.RemoteAddr(), pki.Explain(err))
		}
		_ = conn.Close()
		return
	}
	protocol := cmp.Or(Protocol(conn.ConnectionState().NegotiatedProtocol), HTTP)
	m.mu.Lock()
	l := m.listeners[protocol]
	m.mu.Unlock()
	// A member that asks for a renewal has no identity. It gets HTTP, where each route checks its caller.
	peer, _ := pki.PeerIdentity(conn.ConnectionState())
	if l == nil || !mayUse(peer.Role, protocol) {
		_ = conn.Close()
		return
	}
	select {
	case l.conns <- conn:
	case <-l.closed:
		_ = conn.Close()
	case <-ctx.Done():
		_ = conn.Close()
	}
}

func mayUse(role model.Role, protocol Protocol) bool {
	switch protocol {
	case Raft:
		return role == model.RoleServer
	case Lease:
		return role == model.RoleAgent
	default:
		return true
	}
}

// warn logs at most once in five seconds, since strangers choose how often it is called.
func (m *Mux) warn(message string, from net.Addr, err error) {
	m.mu.Lock()
	quiet := time.Since(m.lastWarned) < 5*time.Second
	if !quiet {
		m.lastWarned = time.Now()
	}
	m.mu.Unlock()
	if !quiet {
		m.log.Warn(message, "address", from.String(), "error", err)
	}
}

type listener struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *listener) Addr() net.Addr { return l.addr }

// Dial connects to a peer and checks that it is who it should be.
func Dial(ctx context.Context, creds *pki.Credentials, peer model.Identity, address model.Address, protocol Protocol) (net.Conn, error) {
	dialer := tls.Dialer{Config: creds.ClientTLS(peer, string(protocol))}
	conn, err := dialer.DialContext(ctx, "tcp", string(address))
	if err != nil {
		return nil, pki.Explain(err)
	}
	return conn, nil
}

// PeerCertificate returns the certificate that a peer serves with, even if it has expired.
func PeerCertificate(ctx context.Context, creds *pki.Credentials, peer model.Identity, address model.Address) (pki.Certificate, error) {
	dialer := tls.Dialer{Config: creds.ClientTLS(peer, string(HTTP))}
	conn, err := dialer.DialContext(ctx, "tcp", string(address))
	var chain []*x509.Certificate
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		chain = refused.UnverifiedCertificates
	} else if err != nil {
		return pki.Certificate{}, err
	} else {
		chain = conn.(*tls.Conn).ConnectionState().PeerCertificates
		_ = conn.Close()
	}
	cert, err := creds.Verify(chain)
	if err == nil && cert.Identity != peer {
		err = fmt.Errorf("expected %q at %s but reached %q", peer, address, cert.Identity)
	}
	return cert, err
}
