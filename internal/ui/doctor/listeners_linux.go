package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/peer/transport"
)

func (e *exam) checkListeners(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if ip, err := ownIP(ctx, e.dir.Address); err == nil && errors.Is(tryBind(ip, unix.SOCK_STREAM), unix.EADDRINUSE) {
		_, err := transport.PeerCertificate(ctx, e.dir.Credentials, e.dir.Identity, e.dir.Address)
		e.running = err == nil
	}
	e.checkListener(ctx, "address", e.dir.Address, e.running, unix.SOCK_STREAM)
	e.checkListener(ctx, "dns", e.dir.DNS, e.running, unix.SOCK_STREAM, unix.SOCK_DGRAM)
	e.checkListener(ctx, "health", e.dir.Health, e.running, unix.SOCK_STREAM)

	// Debian gives a host's own name a loopback address.
	ip, err := ownIP(ctx, e.dir.Address)
	if _, literal := netip.ParseAddrPort(string(e.dir.Address)); err != nil || literal == nil || !ip.Addr().IsLoopback() {
		return
	}
	for _, address := range e.dir.Servers {
		if other, err := ownIP(ctx, address); err == nil && !other.Addr().IsLoopback() {
			e.fail("address", "give the name this host's real address in /etc/hosts", "%s means %s here, where other hosts cannot connect",
				e.dir.Address.Host(), ip.Addr())
			return
		}
	}
}

// ownIP chooses among a name's addresses as a listener does.
func ownIP(ctx context.Context, address model.Address) (netip.AddrPort, error) {
	ips, err := resolve(ctx, address.Host())
	if err != nil {
		return netip.AddrPort{}, err
	}
	first := max(0, slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is4() }))
	return netip.AddrPortFrom(ips[first].Unmap(), address.Port()), nil
}

// checkListener expects the address to be free, or in use if its owner is running.
func (e *exam) checkListener(ctx context.Context, key string, address model.Address, running bool, kinds ...int) {
	const check = "address"
	if address == "" {
		return
	}
	what := fmt.Sprintf("%s (%s)", address, key)
	ip, err := ownIP(ctx, address)
	if err != nil {
		e.fail(check, fixName, "%s: %v", what, err)
		return
	}
	for _, kind := range kinds {
		if err == nil {
			err = tryBind(ip, kind)
		}
	}
	switch {
	case running && (errors.Is(err, unix.EADDRINUSE) || errors.Is(err, unix.EACCES)):
		e.ok(check, "%s is in use, as it should be while %s runs", what, e.dir.Identity.Name)
	case running && err == nil:
		e.warn(check, "see its log; if the address is new, restart it", "%s runs, but nothing listens at %s", e.dir.Identity.Name, what)
	case err == nil:
		e.ok(check, "%s is this host's, and free", what)
	case errors.Is(err, unix.EADDRINUSE):
		e.fail(check, fmt.Sprintf("stop what has it, or choose another port; to see what: ss -tulpn 'sport = :%d'", address.Port()),
			"%s is in use by something else", what)
	case errors.Is(err, unix.EADDRNOTAVAIL):
		e.fail(check, "check that this is the right host; behind NAT, use a name that means the private address here",
			"%s is not an address of this host", what)
	case errors.Is(err, unix.EACCES):
		e.warn(check, "start the daemon with CAP_NET_BIND_SERVICE, as the server's systemd unit does, or choose a port from 1024 up",
			"%s has a privileged port, which this user cannot open", what)
	default:
		e.fail(check, "choose another address", "%s cannot be listened on: %v", what, err)
	}
}

// tryBind never listens, so that it cannot take a TCP port from a daemon that is just starting.
func tryBind(at netip.AddrPort, kind int) error {
	family, address := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Port: int(at.Port()), Addr: at.Addr().As16()})
	if at.Addr().Is4() {
		family, address = unix.AF_INET, &unix.SockaddrInet4{Port: int(at.Port()), Addr: at.Addr().As4()}
	}
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if kind == unix.SOCK_STREAM {
		if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
			return err
		}
	}
	return unix.Bind(fd, address)
}
