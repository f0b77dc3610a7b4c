//go:build linux

package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/proxy/login"
	"github.com/failoverd/failoverd/internal/proxy/routing"
	"github.com/failoverd/failoverd/internal/proxy/session"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

// front takes the clients' connections.
type front struct {
	dir          nodedir.Dir
	log          *slog.Logger
	routes       *watch.Value[routing.Table]
	sessions     *session.Set
	certificates *certificates
	siblings     siblings
	// clients counts the connections, and the loop that could add one.
	clients sync.WaitGroup
	// unread counts those whose startup message has yet to come.
	unread atomic.Int64

	mu       sync.Mutex
	opened   map[model.Address]*net.TCPListener
	failures map[model.Address]error
}

func newFront(dir nodedir.Dir, log *slog.Logger, routes *watch.Value[routing.Table], sessions *session.Set) *front {
	return &front{
		dir: dir, log: log, routes: routes, sessions: sessions, certificates: &certificates{dir: dir}, siblings: siblings{dir},
		opened: map[model.Address]*net.TCPListener{}, failures: map[model.Address]error{},
	}
}

// listen lets another copy share the address, so that one can take over from another with no gap.
func listen(ctx context.Context, address model.Address) (*net.TCPListener, error) {
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		var err error
		return errors.Join(socket.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) }), err)
	}}
	listener, err := config.Listen(ctx, "tcp", string(address))
	if err != nil {
		return nil, err
	}
	return listener.(*net.TCPListener), nil
}

func addresses(table routing.Table) (all []model.Address) {
	for _, listener := range table.Proxy.Listen {
		all = append(all, listener.Address)
	}
	return all
}

// start fails if the certificate cannot be read, or if no address can be had. Sessions last as long as life.
func (f *front) start(life, accepting context.Context, loops *sync.WaitGroup) error {
	table := f.routes.Get()
	if _, err := f.certificates.current(table.Proxy); err != nil {
		return err
	}
	var failures []error
	for _, address := range addresses(table) {
		if listener, err := listen(accepting, address); err != nil {
			failures = append(failures, err)
		} else {
			f.opened[address] = listener
		}
	}
	if len(f.opened) == 0 {
		return errors.Join(failures...)
	}
	loops.Go(func() { f.siblings.serve(life, f.sessions) })
	f.clients.Go(func() {
		watch.Each(accepting, f.routes, addresses, func(ctx context.Context, address model.Address) { f.accept(ctx, life, address) })
	})
	return nil
}

func (f *front) accept(ctx, life context.Context, address model.Address) {
	f.mu.Lock()
	listener := f.opened[address]
	delete(f.opened, address)
	f.mu.Unlock()
	defer f.note(address, nil)
	for listener == nil {
		var err error
		if listener, err = listen(ctx, address); err != nil {
			if f.note(address, err); !watch.Sleep(ctx, time.Second, nil) {
				return
			}
		}
	}
	f.note(address, nil)
	defer listener.Close()
	// Closing would reset the connections that the kernel has queued, so it first takes those.
	defer context.AfterFunc(ctx, func() { _ = listener.SetDeadline(time.Now().Add(10 * time.Millisecond)) })()
	for {
		conn, err := listener.Accept()
		if err == nil {
			f.clients.Go(func() { f.serve(life, conn, address) })
		} else if !watch.Sleep(ctx, 50*time.Millisecond, nil) {
			return
		}
	}
}

func (f *front) note(address model.Address, failure error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if failure != nil && f.failures[address] == nil {
		f.log.Error("cannot listen", "error", failure)
	}
	f.failures[address] = failure
}

func (f *front) troubles() (troubles []string) {
	if _, err := f.certificates.current(f.routes.Get().Proxy); err != nil {
		troubles = append(troubles, err.Error())
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, failure := range f.failures {
		if failure != nil {
			troubles = append(troubles, fmt.Sprintf("cannot %v", failure))
		}
	}
	slices.Sort(troubles)
	return troubles
}

func (f *front) serve(ctx context.Context, conn net.Conn, address model.Address) {
	defer conn.Close()
	spec := f.routes.Get().Proxy
	at := slices.IndexFunc(spec.Listen, func(l model.Listener) bool { return l.Address == address })
	// A cancel must get through to a proxy that is full, so this limit is not the sessions'.
	if f.unread.Add(1) > int64(spec.MaxSessions+spec.MaxWaiting) || at < 0 {
		f.unread.Add(-1)
		_, _ = conn.Write(wire.Fatal(wire.TooManyConnections, "the proxy has too many connections that have not begun to log in").Encoded)
		return
	}
	certificate, _ := f.certificates.current(spec)
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	client, err := login.Accept(conn, certificate)
	stop()
	if f.unread.Add(-1); err == nil && client.Cancel != nil {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		if !f.sessions.Cancel(ctx, *client.Cancel) {
			f.siblings.pass(*client.Cancel)
		}
	} else if err == nil {
		err = f.sessions.Serve(ctx, client, spec.Listen[at])
	}
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		// PostgreSQL never sees a login that the agent refuses, so this is the only record of it.
		f.log.Info("refused a client", "client", conn.RemoteAddr(), "sqlstate", wire.CodeOf(err), "because", err)
		_ = conn.SetDeadline(time.Now().Add(time.Second))
		_, _ = client.Conn.Write(refusal.Encoded)
		if half, ok := client.Conn.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
			_, _ = io.CopyN(io.Discard, conn, 1<<20)
		}
	}
}
