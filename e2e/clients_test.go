//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/tickets"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// TestClientsPageFollowsAFailover gives psql the settings and statements of docs/clients.md.
func TestClientsPageFollowsAFailover(t *testing.T) {
	long(t)
	needNamespaces(t)
	page, err := os.ReadFile("../docs/clients.md")
	must.Do(t, err)
	blocks := regexp.MustCompile("(?s)```\\w*\n(.*?)\n```").FindAllStringSubmatch(string(page), -1)
	settings, table, sale := blocks[0][1], blocks[1][1], blocks[2][1]

	c := start(t, lab.Options{Namespaces: true, Durability: model.Sync})
	saleFile := filepath.Join(c.ScratchDir(), "sale.sql")
	must.Do(t, os.WriteFile(saleFile, []byte(sale), 0o644))
	psql := func(ctx context.Context, args ...string) (string, error) {
		database := fmt.Sprintf("host=%s,%s port=%d user=%s dbname=%s %s",
			c.IP(lab.DB1), c.IP(lab.DB2), lab.PostgresPort, tickets.Role, tickets.Database, settings)
		return c.RunPostgresTool(ctx, lab.Member{Name: "the client", Region: lab.Outside}, "psql",
			append([]string{"-XAtq", "-v", "ON_ERROR_STOP=1", "-d", database}, args...)...)
	}
	sell := func() (id string) {
		c.await("a sale", func(ctx context.Context) (err error) {
			id, err = psql(ctx, "-v", "request=5f0c1be2-a7d4-4c1b-9d3e-0a1b2c3d4e5f", "-v", "seat=14C", "-f", saleFile)
			return err
		})
		return id
	}
	_, err = psql(t.Context(), "-c", table)
	must.Do(t, err)
	c.awaitLossless(lab.DB2)
	first := sell()

	waiting := make(chan error, 1)
	go func() {
		_, err := psql(t.Context(), "-c", "select pg_sleep(600)")
		waiting <- err
	}()
	c.await("the query to begin", func(context.Context) error {
		return lab.Unless(c.sql(lab.DB1, "select count(*) from pg_stat_activity where wait_event = 'PgSleep'") == "1", "it has not")
	})
	c.killRegion(lab.Home)
	c.await("the waiting client to give up", func(context.Context) error { return lab.Unless(len(waiting) > 0, "it waits") })
	if err := <-waiting; err == nil || !strings.Contains(err.Error(), "timed out") {
		t.Errorf("the waiting client ended with %v", err)
	}
	equal(t, "the sale when it is repeated", sell(), first)
	sales, err := psql(t.Context(), "-c", "select current_setting('cluster_name'), count(*) from sale")
	must.Do(t, err)
	equal(t, "the primary and its sales", sales, "db2|1")
}
