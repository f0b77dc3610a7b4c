//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/ledger"
	"github.com/failoverd/failoverd/internal/lab/tickets"
)

const (
	etcdClientPort = 12379
	etcdPeerPort   = 12380
	patroniPort    = 18008
)

// patroni runs etcd in place of each server, and Patroni in place of each agent.
type patroni struct {
	// timeouts are keys of its dynamic configuration.
	timeouts string
}

func (patroni) writer(c cluster) *ledger.Writer { return askingWriter(c) }

func (p patroni) boot(ctx context.Context, c cluster) error {
	// etcd elects its leader before the home region joins, so that losing that region costs no election.
	for _, servers := range [][]lab.Member{{lab.S2, lab.S3}, {lab.S1}} {
		if err := startEtcd(ctx, c, servers); err != nil {
			return err
		}
	}
	if err := p.start(c, lab.DB1, lab.S1); err != nil {
		return err
	}
	if err := gently(ctx, "Patroni's first primary", func(ctx context.Context) error {
		return c.request(ctx, http.MethodGet, c.url(lab.DB1, patroniPort)+"/primary", "")
	}); err != nil {
		return err
	}
	if _, err := c.psql(ctx, lab.DB1, "postgres", tickets.Database, tickets.Schema); err != nil {
		return err
	}
	if err := p.start(c, lab.DB2, lab.S2); err != nil {
		return err
	}
	return c.awaitTables(ctx)
}

func startEtcd(ctx context.Context, c cluster, servers []lab.Member) error {
	var all []string
	for _, m := range c.Of(lab.Server) {
		all = append(all, fmt.Sprintf("%s=%s", m.Name, c.url(m, etcdPeerPort)))
	}
	for _, m := range servers {
		client, peer := c.url(m, etcdClientPort), c.url(m, etcdPeerPort)
		if err := c.StartProgram(m, "etcd", "--name", string(m.Name), "--data-dir", c.DataDir(m), "--initial-cluster", strings.Join(all, ","),
			"--listen-client-urls", client, "--advertise-client-urls", client, "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
			"--enable-v2"); err != nil {
			return err
		}
	}
	return gently(ctx, "etcd", func(ctx context.Context) error {
		return c.request(ctx, http.MethodGet, c.url(servers[0], etcdClientPort)+"/health", "")
	})
}

// start keeps a node to the etcd of its own region, so that it never waits for a lost one.
func (p patroni) start(c cluster, node, etcd lab.Member) error {
	parameters, err := json.Marshal(peerParameters)
	file := filepath.Join(c.ScratchDir(), string(node.Name)+".yaml")
	if err := errors.Join(err, os.WriteFile(file, fmt.Appendf(nil, `scope: bench
name: %[1]s
restapi: {listen: "%[2]s", connect_address: "%[2]s"}
etcd: {hosts: ["%[3]s"], use_proxies: true}
bootstrap:
  dcs: {postgresql: {use_pg_rewind: true, parameters: %[4]s}, %[5]s}
  initdb: [data-checksums]
  pg_hba: ["local all all trust", "host all all %[6]s trust", "host replication all %[6]s trust"]
postgresql:
  listen: "%[7]s"
  connect_address: "%[7]s"
  data_dir: %[8]q
  bin_dir: %[9]q
  pgpass: %[10]q
  authentication: {superuser: {username: postgres}, replication: {username: replicator}}
  parameters: {unix_socket_directories: ""}
  basebackup: {checkpoint: fast}
`, node.Name, c.Address(node, patroniPort), c.Address(etcd, etcdClientPort), parameters, p.timeouts, c.Network.Sources(),
		c.Address(node, lab.PostgresPort), c.DataDir(node), c.Postgres, file+".pgpass"), 0o644)); err != nil {
		return err
	}
	return c.startPeer(node, "patroni", file)
}

func (patroni) ready(ctx context.Context, c cluster, primary, standby lab.Member) error {
	return gently(ctx, "Patroni's standby", func(ctx context.Context) error {
		return errors.Join(
			c.request(ctx, http.MethodGet, c.url(primary, patroniPort)+"/primary", ""),
			c.request(ctx, http.MethodGet, c.url(standby, patroniPort)+"/replica", ""),
			answers("streaming")(c.psql(ctx, standby, "postgres", tickets.Database, "select status from pg_stat_wal_receiver")))
	})
}

func (patroni) switchOver(ctx context.Context, c cluster, from, to lab.Member) error {
	return c.request(ctx, http.MethodPost, c.url(from, patroniPort)+"/switchover", fmt.Sprintf(`{"leader": %q, "candidate": %q}`, from.Name, to.Name))
}

func (c cluster) url(m lab.Member, port uint16) string {
	return "http://" + c.Address(m, port).String()
}

// request fails unless the answer is 200.
func (c cluster) request(ctx context.Context, method, url, body string) error {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DialContext: c.Dialer(lab.Outside), DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	said, err := io.ReadAll(response.Body)
	return errors.Join(err, lab.Unless(response.StatusCode == http.StatusOK, fmt.Sprintf("%s: %s: %s", url, response.Status, said)))
}
