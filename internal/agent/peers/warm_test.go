package peers

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

func TestWarmConnectionsLastFromARevocationUntilTheNextHolderWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var held warmConns
		var assignments watch.Value[model.Assignment]
		farEnds := map[model.MemberName]chan net.Conn{"s1": make(chan net.Conn, 9), "s2": make(chan net.Conn, 9)}
		go held.keep(t.Context(), &assignments, func(_ context.Context, server model.MemberName) (net.Conn, error) {
			near, far := net.Pipe()
			farEnds[server] <- far
			return near, nil
		})
		a := model.Assignment{Servers: map[model.MemberName]model.Address{"s1": "s1:1", "s2": "s2:1"}}
		assign := func() { assignments.Set(a); synctest.Wait() }

		a.Epoch, a.Writing = 1, true
		if assign(); len(farEnds["s1"]) != 0 {
			t.Fatal("it dialled while all was well")
		}
		a.Revoked = 1
		assign()
		a.Epoch, a.Writing = 2, false
		assign()
		taken := held.take("s1")
		if taken == nil || held.take("s1") != nil || len(farEnds["s1"]) != 1 {
			t.Fatal("want one connection, which outlasts the grant and is taken once")
		}
		a.Writing = true
		assign()
		if _, err := (<-farEnds["s2"]).Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("the unused connection: got %v, want it closed", err)
		}
		go func() { _, _ = (<-farEnds["s1"]).Read(make([]byte, 1)) }()
		if _, err := taken.Write([]byte{0}); err != nil {
			t.Errorf("the connection in use: %v", err)
		}
	})
}
