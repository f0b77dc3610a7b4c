package network

import (
	"context"
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/testkit/must"
)

func create(t *testing.T, roundTrip time.Duration) Network {
	if err := CheckNamespaces(); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	n := Namespaces()
	n.RoundTrip = roundTrip
	t.Cleanup(func() { must.Do(t, n.Remove()) })
	must.Do(t, n.Create())
	return n
}

// listen returns a function that dials a listener at site 1.
func listen(t *testing.T, n Network) func(from Site, patience time.Duration) error {
	var listener net.Listener
	must.Do(t, n.At(1, func() (err error) {
		listener, err = net.Listen("tcp", n.Address(1, 2).String()+":0")
		return err
	}))
	t.Cleanup(func() { must.Do(t, listener.Close()) })
	return func(from Site, patience time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		conn, err := n.Dialer(from)(ctx, "tcp", listener.Addr().String())
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// arrivals sends 200 datagrams from one site to another, and counts those that arrive.
func arrivals(t *testing.T, n Network, from, to Site) (count int) {
	var receiver net.PacketConn
	must.Do(t, n.At(to, func() (err error) {
		receiver, err = net.ListenPacket("udp", n.Address(to, 1).String()+":0")
		return err
	}))
	defer receiver.Close()
	sender, err := n.Dialer(from)(t.Context(), "udp", receiver.LocalAddr().String())
	must.Do(t, err)
	defer sender.Close()
	for range 200 {
		_, _ = sender.Write([]byte{0}) // A filter at the sender says that it dropped one.
	}
	for ; count < 200; count++ {
		must.Do(t, receiver.SetReadDeadline(time.Now().Add(200*time.Millisecond)))
		if _, _, err := receiver.ReadFrom(make([]byte, 1)); err != nil {
			break
		}
	}
	return count
}

func TestPartitionIsSilentAndLeavesTheSiteWorkingInside(t *testing.T) {
	n := create(t, 0)
	dial := listen(t, n)
	must.Do(t, dial(2, 10*time.Second))
	must.Do(t, n.Partition(1))
	if err, ok := errors.AsType[net.Error](dial(2, 200*time.Millisecond)); !ok || !err.Timeout() {
		t.Errorf("dialling across the partition gave %v, want a timeout", err)
	}
	must.Do(t, dial(1, 10*time.Second))
	must.Do(t, n.Heal(1))
	must.Do(t, dial(2, 10*time.Second))
}

func TestCutDropsOnlyOneWayBetweenTheGivenSites(t *testing.T) {
	n := create(t, 0)
	must.Do(t, n.Cut(1, Inbound, 2))
	if cut, back, other := arrivals(t, n, 2, 1), arrivals(t, n, 1, 2), arrivals(t, n, 3, 1); cut != 0 || back == 0 || other == 0 {
		t.Errorf("%d crossed the cut, %d went the other way and %d came from a third site", cut, back, other)
	}
}

func TestLossSparesTheClientsAndEnds(t *testing.T) {
	n := create(t, 0)
	must.Do(t, n.SetLoss(50))
	if lossy, spared := arrivals(t, n, 1, 2), arrivals(t, n, Clients, 2); lossy < 50 || lossy > 150 || spared != 200 {
		t.Errorf("of 200, %d arrived from a site and %d from the clients", lossy, spared)
	}
	must.Do(t, n.SetLoss(0))
	if count := arrivals(t, n, 1, 2); count != 200 {
		t.Errorf("%d of 200 arrived with no loss", count)
	}
}

func TestRelayTakesTheRoundTrip(t *testing.T) {
	n := create(t, 80*time.Millisecond)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- n.Relay(ctx) }()
	defer func() { stop(); must.Do(t, <-ended) }()

	dial := listen(t, n)
	must.Do(t, dial(Clients, 10*time.Second))
	must.Do(t, dial(2, 10*time.Second))
	began := time.Now()
	must.Do(t, dial(2, 10*time.Second))
	took := time.Since(began)
	t.Logf("a handshake took %s", took)
	if took < n.RoundTrip {
		t.Errorf("that is less than the round trip of %s", n.RoundTrip)
	}
}

func TestLoopbackCannotBePartitioned(t *testing.T) {
	n, err := Loopback(0)
	if err != nil {
		t.Fatal(err)
	}
	if !n.Address(sites, hosts).IsLoopback() {
		t.Errorf("%s is not a loopback address", n.Address(sites, hosts))
	}
	if err := n.Partition(1); !errors.Is(err, errLoopback) {
		t.Errorf("Partition = %v, want %v", err, errLoopback)
	}
}
