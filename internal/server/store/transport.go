package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/transport"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// patientTransport keeps trying a follower that is away. Raft itself would back
// off for up to ten seconds, during which a follower that has returned could
// not help to commit a failover.
//
// It embeds the concrete type: behind the interface, pre-vote would be lost.
type patientTransport struct {
	*raft.NetworkTransport
	raft  atomic.Pointer[raft.Raft]
	ctx   context.Context
	abort context.CancelFunc
}

func newTransport(dir nodedir.Dir, listener net.Listener, generation model.Generation, logger hclog.Logger) *patientTransport {
	t := new(patientTransport)
	t.ctx, t.abort = context.WithCancel(context.Background())
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: stream{listener, t, dir, generation}, Logger: logger, MaxPool: 3, Timeout: transportTimeout,
		MaxRPCsInFlight: inFlight,
	})
	return t
}

// AppendEntries repeats a request for as long as its sender leads. To the
// follower that is a delayed or duplicated message, which Raft allows for.
func (t *patientTransport) AppendEntries(
	id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse,
) error {
	for {
		err := t.NetworkTransport.AppendEntries(id, target, request, reply)
		r := t.raft.Load()
		if err == nil || r == nil || !watch.Sleep(t.ctx, 100*time.Millisecond, nil) ||
			r.State() != raft.Leader || r.CurrentTerm() != request.Term || voters(r)[model.MemberName(id)] != model.Address(target) {
			return err
		}
	}
}

// stream carries Raft over the server's one port. Each connection begins with
// the caller's generation, since the leader of another could overwrite the log.
type stream struct {
	net.Listener
	owner      *patientTransport
	dir        nodedir.Dir
	generation model.Generation
}

func (s stream) Addr() net.Addr { return address(s.dir.Address) }

func (s stream) Dial(target raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.owner.ctx, timeout)
	defer cancel()
	known := s.dir.Servers
	if r := s.owner.raft.Load(); r != nil {
		known = voters(r)
	}
	for name, at := range known {
		if at != model.Address(target) {
			continue
		}
		conn, err := transport.Dial(ctx, s.dir.Credentials, model.Identity{Role: model.RoleServer, Name: name}, at, transport.Raft)
		if err != nil {
			return nil, err
		}
		if err := binary.Write(conn, binary.BigEndian, s.generation); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		return conn, nil
	}
	return nil, fmt.Errorf("no voter is at %s", target)
}

func (s stream) Accept() (net.Conn, error) {
	conn, err := s.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return accepted{conn, sync.OnceValue(func() error {
		var theirs model.Generation
		if err := binary.Read(conn, binary.BigEndian, &theirs); err != nil || theirs == s.generation {
			return err
		}
		return fmt.Errorf("%s is of generation %d, and this server of %d", conn.RemoteAddr(), theirs, s.generation)
	})}, nil
}

// accepted checks the generation at the first read, so that a silent caller holds up no other.
type accepted struct {
	net.Conn
	check func() error
}

func (a accepted) Read(p []byte) (int, error) {
	if err := a.check(); err != nil {
		return 0, err
	}
	return a.Conn.Read(p)
}

// address is advertised as it was written, so that a host name stays one.
type address string

func (address) Network() string  { return "tcp" }
func (a address) String() string { return string(a) }

// inFlight is how many requests a follower may have unanswered. With one, a commit
// waits for the round trip before its own; with many, a slow disk gets no batches.
const inFlight = 8

func (t *patientTransport) AppendEntriesPipeline(id raft.ServerID, target raft.ServerAddress) (raft.AppendPipeline, error) {
	pipeline, err := t.NetworkTransport.AppendEntriesPipeline(id, target)
	if err != nil {
		return nil, err
	}
	return boundedPipeline{pipeline, transportTimeout}, nil
}

// boundedPipeline closes itself when a send is stuck. Raft stops reading the replies
// at the first refusal but may send on, and would then wait for ever for room.
type boundedPipeline struct {
	raft.AppendPipeline
	timeout time.Duration
}

func (p boundedPipeline) AppendEntries(request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) (raft.AppendFuture, error) {
	defer time.AfterFunc(p.timeout, func() { _ = p.Close() }).Stop()
	return p.AppendPipeline.AppendEntries(request, reply)
}
