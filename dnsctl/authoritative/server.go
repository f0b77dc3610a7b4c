// Package authoritative is the built-in DNS provider: a server that answers
// for its zones from memory, so that a failover needs no outside API.
//
// A server that cannot vouch for an answer gives SERVFAIL, which sends a
// resolver to the zone's next server, and never a denial that it would cache.
package authoritative

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"
)

const (
	// maxUDPSize avoids IP fragmentation on practically every path.
	maxUDPSize = 1232
	// maxTCPClients keeps strangers from using up the process's files. More wait in the kernel's queue.
	maxTCPClients = 128
	// tcpPace spaces their queries. Busy connections would otherwise all stand before the rest of the process's work.
	tcpPace = time.Millisecond
)

// Server answers DNS queries over UDP and TCP. It is a [dnsctl.Provider], and
// is safe for concurrent use.
type Server struct {
	udp net.PacketConn
	tcp net.Listener

	mu          sync.RWMutex
	zones       []string
	otherZones  []string
	nameServers []NameServer
	services    map[string]service
	trusted     map[string]bool
	current     bool
	index       index
}

// Listen binds address ("host:port") for UDP and TCP. Port 0 picks a free one.
// The sockets stay open until [Server.Serve] returns.
func Listen(address string) (*Server, error) {
	udp, tcp, err := bind(address)
	// The port that the kernel picks for TCP may be taken for UDP.
	if _, port, _ := net.SplitHostPort(address); port == "0" {
		for tries := 0; err != nil && tries < 10; tries++ {
			udp, tcp, err = bind(address)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("listen for DNS on %s: %w", address, err)
	}
	return &Server{udp: udp, tcp: tcp, services: map[string]service{}, trusted: map[string]bool{}}, nil
}

func bind(address string) (net.PacketConn, net.Listener, error) {
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return nil, nil, err
	}
	udp, err := net.ListenPacket("udp", tcp.Addr().String())
	if err != nil {
		_ = tcp.Close()
		return nil, nil, err
	}
	return udp, tcp, nil
}

// Addr returns the "host:port" that the server is bound to.
func (s *Server) Addr() string { return s.tcp.Addr().String() }

// Serve answers until ctx ends, closes the sockets and returns nil. It returns
// sooner, with an error, if a socket fails. It may be called once.
func (s *Server) Serve(ctx context.Context) error {
	defer func() { _, _ = s.udp.Close(), s.tcp.Close() }()
	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, func() { _ = s.udp.Close() })()
	group.Go(func() error { return handler(s.respond).serveUDP(s.udp.(*net.UDPConn)) })
	pace := time.NewTicker(tcpPace)
	defer pace.Stop()
	group.Go(func() error {
		return run(ctx, &dns.Server{
			Listener: netutil.LimitListener(s.tcp, maxTCPClients), Handler: handler(s.respond),
			MsgAcceptFunc: func(header dns.Header) dns.MsgAcceptAction { <-pace.C; return acceptRequests(header) },
		})
	})
	if err := group.Wait(); err != nil {
		return fmt.Errorf("serve DNS on %s: %w", s.Addr(), err)
	}
	return nil
}

func run(ctx context.Context, transport *dns.Server) error {
	// The library refuses to shut down a server that has not started.
	started, ended := make(chan struct{}), make(chan error, 1)
	transport.NotifyStartedFunc = func() { close(started) }
	go func() { ended <- transport.ActivateAndServe() }()
	select {
	case err := <-ended:
		return err
	case <-started:
	}
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	if err := transport.Shutdown(); err != nil {
		return err
	}
	return <-ended
}
