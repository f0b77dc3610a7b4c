//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

const appPassword = "correct horse"

// startWithProxy boots a lab whose role app logs in with SCRAM and owns the table app.t. The further lines of hba come first.
func startWithProxy(t *testing.T, options lab.Options, hba ...string) cluster {
	t.Helper()
	c := start(t, withProxy(options, hba...))
	c.createApp()
	return c
}

func withProxy(options lab.Options, hba ...string) lab.Options {
	edit := options.Edit
	options.Proxy = true
	options.Edit = func(l *lab.Lab, topology string) string {
		if edit != nil {
			topology = edit(l, topology)
		}
		lines := `"` + strings.Join(append(hba, "host all app all scram-sha-256"), `", "`) + `", `
		return strings.Replace(topology, "hba: [", "hba: ["+lines, 1)
	}
	return options
}

func (c cluster) createApp() {
	c.sql(lab.DB1, `create role app login password '`+appPassword+`'; create schema authorization app create table t (id int primary key)`)
}

// proxied is a session through the lab's proxy.
type proxied struct {
	*pgconn.PgConn
	t testing.TB
}

func (c cluster) tryProxy(port uint16, settings string) (proxied, error) {
	return c.tryProxyFrom(lab.Outside, port, settings)
}

func (c cluster) tryProxyFrom(region model.RegionName, port uint16, settings string) (proxied, error) {
	at := c.ProxyAddress(port)
	config, err := pgconn.ParseConfig(fmt.Sprintf("host=%s port=%d dbname=postgres user=app password='%s' sslmode=prefer %s",
		at.Addr(), port, appPassword, settings))
	must.Do(c.t, err)
	config.DialFunc = c.Dialer(region)
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err == nil {
		c.t.Cleanup(func() { _ = conn.Conn().Close() })
	}
	return proxied{conn, c.t}, err
}

// viaProxy opens a session to the primary, and runs statements in it.
func (c cluster) viaProxy(statements ...string) proxied {
	c.t.Helper()
	session, err := c.tryProxy(lab.ProxyPort, "")
	must.Do(c.t, err)
	for _, statement := range statements {
		session.value(statement)
	}
	return session
}

// try returns the first value of the last result.
func (p proxied) try(sql string) (string, error) {
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	defer cancel()
	results, err := p.Exec(ctx, sql).ReadAll()
	if err != nil {
		return "", err
	} else if last := results[len(results)-1]; len(last.Rows) > 0 {
		return string(last.Rows[0][0]), nil
	}
	return results[len(results)-1].CommandTag.String(), nil
}

func (p proxied) value(sql string) string {
	p.t.Helper()
	value, err := p.try(sql)
	if err != nil {
		p.t.Fatalf("%s: %v", sql, err)
	}
	return value
}

// later runs a statement beside the test.
func (p proxied) later(sql string) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := p.try(sql)
		done <- err
	}()
	return done
}

func requireSQLState(t testing.TB, what string, err error, code, phrase string) {
	t.Helper()
	if failure, ok := errors.AsType[*pgconn.PgError](err); !ok || failure.Code != code || !strings.Contains(failure.Message, phrase) {
		t.Errorf("%s: got %v, want %s with %q", what, err, code, phrase)
	}
}

func (p proxied) fails(sql, code, phrase string) {
	p.t.Helper()
	_, err := p.try(sql)
	requireSQLState(p.t, sql, err, code, phrase)
}
