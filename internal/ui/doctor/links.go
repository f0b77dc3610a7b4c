package doctor

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/peer/transport"
)

// link is something that this host must be able to connect to.
type link struct {
	peer    model.Identity
	address model.Address
	// postgres is set if the address is that of the peer's database.
	postgres bool
	// lease is the shortest that depends on the link, or zero.
	lease time.Duration
}

func (l link) String() string {
	if l.postgres {
		return fmt.Sprintf("PostgreSQL of %s at %s", l.peer.Name, l.address)
	}
	return fmt.Sprintf("%s at %s", l.peer.Name, l.address)
}

func (e *exam) links() (links []link) {
	var leases []time.Duration
	for _, name := range e.services() {
		service := e.topology.Services[name]
		lease := service.Failover.Lease.Std()
		leases = append(leases, lease)
		for _, node := range service.NodeNames() {
			spec, peer := service.Nodes()[node], model.Identity{Role: model.RoleAgent, Name: node}
			links = append(links, link{peer, spec.Address, false, lease}, link{peer, spec.Postgres, true, 0})
		}
	}
	for _, name := range e.topology.AgentNames() {
		if e.dir.Identity.Role == model.RoleServer {
			links = append(links, link{peer: model.Identity{Role: model.RoleAgent, Name: name}, address: e.topology.Agents[name].Address})
		}
	}
	var shortest time.Duration
	if len(leases) > 0 {
		shortest = slices.Min(leases)
	}
	return slices.DeleteFunc(append(e.serverLinks(shortest), links...), func(l link) bool { return l.peer == e.dir.Identity })
}

func (e *exam) serverLinks(lease time.Duration) (links []link) {
	for _, server := range api.Endpoints(e.dir.Servers) {
		links = append(links, link{model.Identity{Role: model.RoleServer, Name: server.Name}, server.Address, false, lease})
	}
	return links
}

// reach tries every link at once.
func (e *exam) reach(ctx context.Context, links []link) []outcome {
	found, outcomes := make([]findings, len(links)), make([]outcome, len(links))
	var calls errgroup.Group
	calls.SetLimit(64)
	for i, l := range links {
		calls.Go(func() error {
			outcomes[i] = l.check(ctx, e.dir.Credentials, &found[i])
			return nil
		})
	}
	_ = calls.Wait() // Each has put what went wrong among its findings.
	e.findings = append(e.findings, slices.Concat(found...)...)
	var waiting []string
	for i, l := range links {
		if outcomes[i] == refused {
			waiting = append(waiting, l.String())
		}
	}
	if len(waiting) > 0 {
		e.warn("link", "run this again once they are started; if they are, check their addresses, and for a firewall that rejects",
			"not started yet, as their hosts refuse the connection: %s", strings.Join(waiting, ", "))
	}
	return outcomes
}

func (e *exam) checkLinks(ctx context.Context) {
	if e.dir.Proxy != nil {
		e.checkProxyLinks(ctx)
		return
	}
	if outcomes := e.reach(ctx, e.links()); e.dir.Identity.Role.IsMember() {
		return
	} else if !slices.Contains(outcomes, answered) {
		e.fail("access", "start the servers, or mend the links to them", "no server answers, so drctl cannot work from here")
		return
	}
	client := api.NewClient(e.dir.Credentials, e.dir.Servers)
	defer client.Close()
	switch status, err := client.Status(ctx); {
	case err != nil:
		e.fail("access", "ask an admin, who sees more with: drctl credentials list", "%v", err)
	case status.NeedsRecovery != "":
		e.fail("access", "follow the manual's steps for a majority of the servers that is gone", "%s", status.NeedsRecovery)
	case status.Stale:
		e.warn("access", "start a majority of the servers; all of them, the first time",
			"the cluster accepts these credentials, but has no leader")
	default:
		e.ok("access", "the cluster accepts these credentials, and %s leads it", status.Leader)
	}
}

func resolve(ctx context.Context, host model.Host) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return net.DefaultResolver.LookupNetIP(ctx, "ip", string(host))
}

const fixName = "add the name to DNS or /etc/hosts, or put an IP address in the topology"

type outcome int

const (
	failed outcome = iota
	// refused is what a host says that can be reached, and on which nothing listens.
	refused
	answered
)

func (l link) check(ctx context.Context, creds *pki.Credentials, found *findings) outcome {
	const check = "link"
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	began := time.Now()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", string(l.address))
	roundTrip := time.Since(began)
	if _, unnamed := errors.AsType[*net.DNSError](err); unnamed {
		found.fail(check, fixName, "%s: %v", l, errors.Unwrap(err))
		return failed
	}
	open := fmt.Sprintf("let this host reach TCP port %d there, in every firewall and security group, and check that the host is on",
		l.address.Port())
	switch timeout, _ := errors.AsType[net.Error](err); {
	case errors.Is(err, syscall.ECONNREFUSED):
		return refused
	case timeout != nil && timeout.Timeout():
		found.fail(check, open, "%s is filtered, or its host is off: no answer in %s", l, patience)
		return failed
	case err != nil:
		found.fail(check, open, "%s cannot be reached: %v", l, errors.Unwrap(err))
		return failed
	}
	defer conn.Close()
	if l.postgres {
		found.ok(check, "%s accepts connections", l)
		return answered
	}
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline) // It fails only on a closed connection.
	secured := tls.Client(conn, creds.ClientTLS(l.peer, string(transport.HTTP)))
	if err := secured.Handshake(); errors.Is(err, os.ErrDeadlineExceeded) {
		found.fail(check, "look for a frozen process there, or for a link that drops large packets",
			"%s takes the connection, but says nothing in %s", l, patience)
		return failed
	} else if err != nil {
		found.fail(check, fixIdentity, "%s: %v", l, pki.Explain(err))
		return failed
	}
	switch reply, err := ping(secured); {
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE):
		// An agent serves nothing until it is admitted.
		found.ok(check, "%s is who it should be, and waits to join", l)
	case err != nil:
		found.fail(check, fixIdentity, "%s: %v", l, pki.Explain(err))
		return failed
	default:
		l.judge(min(roundTrip, reply.received.Sub(reply.sent)), reply, found)
	}
	return answered
}

const fixIdentity = "check what listens at that address, and that both directories come from one drctl init"

// judge holds a link to the lease, which is renewed ten times in its length, and to the limits of drctl readiness for clocks.
func (l link) judge(roundTrip time.Duration, reply reply, found *findings) {
	const fix, slow = "choose a longer failover.lease, or a nearer region", "%s is %s away, which is much for a lease of %s"
	switch took := roundTrip.Round(10 * time.Microsecond); {
	case l.lease > 0 && roundTrip > l.lease/2:
		found.fail("link", fix, slow, l, took, l.lease)
	case l.lease > 0 && roundTrip > l.lease/10:
		found.warn("link", fix, slow, l, took, l.lease)
	default:
		found.ok("link", "%s is who it should be, and runs %s; the round trip is %s", l, cmp.Or(reply.build, "an unknown version"), took)
	}
	offset, level, way := reply.offset(), summary.LevelWarning, "ahead of"
	if offset.Abs() > time.Minute {
		level = summary.LevelFailure
	}
	if offset < 0 {
		way = "behind"
	}
	if offset.Abs() > time.Second {
		found.add(level, "clock", fixClock, "the clock of %s is at least %s %s this host's",
			l.peer.Name, offset.Abs().Truncate(time.Second), way)
	}
}

// reply has the moments of one exchange. date is by the peer's clock, in whole seconds.
type reply struct {
	sent, date, received time.Time
	build                string
}

// offset is the least by which the peer's clock is ahead.
func (r reply) offset() time.Duration {
	return max(0, r.date.Sub(r.received)) + min(0, r.date.Add(time.Second).Sub(r.sent))
}

// ping needs only the headers of the answer, so an agent's "not found" will do.
func ping(conn net.Conn) (reply, error) {
	r := reply{sent: time.Now()}
	if _, err := fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: failoverd\r\nConnection: close\r\n\r\n", api.RoutePing.Path); err != nil {
		return r, err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return r, err
	}
	defer response.Body.Close()
	r.received, r.build = time.Now(), response.Header.Get("Server")
	r.date, err = http.ParseTime(response.Header.Get("Date"))
	return r, err
}
