package network

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// inFlight bounds the packets on their way from one site to another. More are
	// dropped, as a full router would.
	inFlight = 8192
	mtu      = 1500
)

type packet struct {
	data []byte
	due  time.Time
}

// Relay carries the packets of a network that has a round trip, until the
// context ends. Nothing passes between the sites of such a network without it.
// It does what netem would, on kernels without netem too.
func (n Network) Relay(ctx context.Context) error {
	devices := map[Site]*os.File{}
	closeAll := func() {
		for _, device := range devices {
			_ = device.Close()
		}
	}
	defer closeAll()
	for site := Site(1); site <= sites; site++ {
		var device *os.File
		if err := n.At(site, func() (err error) { device, err = openTunnel("wan"); return err }); err != nil {
			return fmt.Errorf("relaying for %s: %w", n.Name(site), err)
		}
		devices[site] = device
	}

	group, running := errgroup.WithContext(ctx)
	context.AfterFunc(running, closeAll)
	for from, source := range devices {
		paths := map[Site]chan packet{}
		for to, sink := range devices {
			path := make(chan packet, inFlight)
			paths[to] = path
			group.Go(func() error { deliver(running, path, sink); return nil })
		}
		group.Go(func() error { return n.route(from, source, paths) })
	}
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// route puts each IPv4 packet that leaves a site on the path to its destination.
func (n Network) route(from Site, source *os.File, paths map[Site]chan packet) error {
	const header, destinationSite = 20, 18
	buffer := make([]byte, mtu)
	for {
		size, err := source.Read(buffer)
		if err != nil {
			return err
		}
		if size < header || buffer[0]>>4 != 4 {
			continue
		}
		to := Site(buffer[destinationSite] - n.Base.As4()[2])
		due := time.Now()
		if from != Clients && to != Clients {
			due = due.Add(n.RoundTrip / 2)
		}
		select {
		case paths[to] <- packet{slices.Clone(buffer[:size]), due}:
		default:
		}
	}
}

func deliver(ctx context.Context, path <-chan packet, sink *os.File) {
	for {
		select {
		case <-ctx.Done():
			return
		case p := <-path:
			time.Sleep(time.Until(p.due))
			if _, err := sink.Write(p.data); errors.Is(err, os.ErrClosed) {
				return
			}
		}
	}
}
