package network

import (
	"context"
	"errors"
	"net"
	"os"
	"testing"
	"time"
)

func TestPartitionIsSilentAndLeavesTheSiteWorkingInside(t *testing.T) {
	if err := CheckNamespaces(); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	n := Namespaces()
	t.Cleanup(func() { must(n.Remove()) })
	must(n.Create())

	var listener net.Listener
	must(n.At(1, func() (err error) {
		listener, err = net.Listen("tcp", n.Address(1, 2).String()+":0")
		return err
	}))
	defer listener.Close()
	dial := func(from Site, patience time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		conn, err := n.Dialer(from)(ctx, "tcp", listener.Addr().String())
		if err != nil {
			return err
		}
		return conn.Close()
	}

	must(dial(2, 10*time.Second))
	must(n.Partition(1))
	if err, ok := errors.AsType[net.Error](dial(2, 200*time.Millisecond)); !ok || !err.Timeout() {
		t.Errorf("dialling across the partition gave %v, want a timeout", err)
	}
	must(dial(1, 10*time.Second))
	must(n.Heal(1))
	must(dial(2, 10*time.Second))
}

func TestLoopbackCannotBePartitioned(t *testing.T) {
	n, err := Loopback(0)
	if err != nil {
		t.Fatal(err)
	}
	if !n.Address(Sites, Hosts).IsLoopback() {
		t.Errorf("%s is not a loopback address", n.Address(Sites, Hosts))
	}
	if err := n.Partition(1); !errors.Is(err, ErrLoopback) {
		t.Errorf("Partition = %v, want %v", err, ErrLoopback)
	}
}
