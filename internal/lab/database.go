package lab

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"path/filepath"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/lab/ledger"
	"github.com/failoverd/failoverd/internal/lab/resolve"
	"github.com/failoverd/failoverd/internal/lab/tickets"
)

const queryTimeout = 15 * time.Second

// SQL runs statements on a node as its superuser and returns the rows as text.
func (l *Lab) SQL(ctx context.Context, node Member, statements string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return l.RunPostgresTool(ctx, node, "psql", "--no-psqlrc", "--no-align", "--tuples-only",
		"--host", filepath.Join(l.NodeDir(node.Name), "run"), "--port", strconv.Itoa(PostgresPort),
		"--username", cmp.Or(l.Superuser, postgres.Superuser), "--dbname", cmp.Or(l.Database, tickets.Database), "--command", statements)
}

// Connect connects to a node as the application, from the node's own region.
func (l *Lab) Connect(ctx context.Context, node Member) (*pgx.Conn, error) {
	return tickets.Connect(ctx, l.Dialer(node.Region), l.Address(node, PostgresPort), l.Database)
}

// Rows returns the ledger's writes that a node holds, among the given ones if there are any.
func (l *Lab) Rows(ctx context.Context, node Member, among ...ledger.Entry) (ledger.Rows, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	conn, err := l.Connect(ctx, node)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	return ledger.ReadRows(ctx, conn, among...)
}

func (l *Lab) dnsServers() []netip.AddrPort {
	var servers []netip.AddrPort
	for _, server := range l.Of(Server) {
		servers = append(servers, l.Address(server, DNSPort))
	}
	return servers
}

// Writer returns a writer [Outside] that finds the database through the cluster's DNS.
func (l *Lab) Writer() *ledger.Writer {
	resolver := resolve.Resolver{Servers: l.dnsServers(), Dial: l.Dialer(Outside)}
	return &ledger.Writer{Dial: resolver.Dial, Locate: func(ctx context.Context) (ledger.Target, error) {
		address, err := resolver.Lookup(ctx, DatabaseName)
		if err != nil {
			return ledger.Target{}, err
		}
		for _, node := range l.Of(Agent) {
			if l.IP(node) == address {
				return l.target(node), nil
			}
		}
		return ledger.Target{}, fmt.Errorf("%s resolves to %s, which is no database of the lab", DatabaseName, address)
	}}
}

// PinnedWriter returns a writer that keeps trying one node from inside its
// region, where no partition can stop it and no DNS record turn it away.
func (l *Lab) PinnedWriter(node Member) *ledger.Writer {
	return &ledger.Writer{
		Dial:   l.Dialer(node.Region),
		Stays:  true,
		Locate: func(context.Context) (ledger.Target, error) { return l.target(node), nil },
	}
}

func (l *Lab) target(node Member) ledger.Target {
	return ledger.Target{Node: node.Name, Address: l.Address(node, PostgresPort), Database: l.Database}
}

// Judge gives the verdict on the failover that a ledger spans, by the rows of
// the node that acknowledged its last commit.
func (l *Lab) Judge(ctx context.Context, entries ledger.Entries, fault time.Time) (ledger.Verdict, error) {
	commits := entries.Acknowledged()
	var rows ledger.Rows
	if len(commits) > 0 {
		node, _ := l.Member(commits[len(commits)-1].Node)
		var err error
		if rows, err = l.Rows(ctx, node); err != nil {
			return ledger.Verdict{}, err
		}
	}
	return entries.Judge(fault, rows)
}
