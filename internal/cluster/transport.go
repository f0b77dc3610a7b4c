package cluster

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/nodedir"
	"github.com/failoverd/failoverd/internal/pki"
	"github.com/failoverd/failoverd/internal/transport"
	"github.com/failoverd/failoverd/internal/watch"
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

func newTransport(dir nodedir.Dir, listener net.Listener, logger hclog.Logger) *patientTransport {
	ctx, abort := context.WithCancel(context.Background())
	return &patientTransport{ctx: ctx, abort: abort, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: stream{listener, ctx, dir}, Logger: logger, MaxPool: 3, Timeout: transportTimeout,
		// The pipeline can deadlock.
		MaxRPCsInFlight: 1,
	})}
}

// AppendEntries repeats a request for as long as its sender leads. To the
// follower that is a delayed or duplicated message, which Raft allows for.
func (t *patientTransport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	for {
		err := t.NetworkTransport.AppendEntries(id, target, request, reply)
		r := t.raft.Load()
		if err == nil || r == nil || !watch.Sleep(t.ctx, 100*time.Millisecond, nil) ||
			r.State() != raft.Leader || r.CurrentTerm() != request.Term || !slices.Contains(voters(r), config.MemberName(id)) {
			return err
		}
	}
}

// stream carries Raft over the server's one port.
type stream struct {
	net.Listener
	ctx context.Context
	dir nodedir.Dir
}

func (s stream) Addr() net.Addr { return address(s.dir.Address) }

func (s stream) Dial(target raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	for name, at := range s.dir.Servers {
		if at == config.Address(target) {
			return transport.Dial(ctx, s.dir.Credentials, pki.Identity{Role: pki.RoleServer, Name: name}, at, transport.Raft)
		}
	}
	return nil, fmt.Errorf("the node directory has no server at %s", target)
}

// address is advertised as it was written, so that a host name stays one.
type address string

func (address) Network() string  { return "tcp" }
func (a address) String() string { return string(a) }
