package detector

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
)

// PostgresTarget is a PostgreSQL server and how to log in to it.
type PostgresTarget struct {
	Host           string
	Port           uint16
	User, Database string
	// TLS carries the client certificate that authenticates User.
	TLS *tls.Config
	// Primary makes a server that is in recovery fail the probe.
	Primary bool
}

// Postgres returns a probe that logs in and runs a query.
func Postgres(target PostgresTarget) Probe { return &postgresProbe{PostgresTarget: target} }

type postgresProbe struct {
	PostgresTarget
	// curve is the one that the server chose, until a login fails. To offer it
	// alone saves a round trip, and keys that the server would turn down.
	curve atomic.Uint32
}

// defaults are read once, since that takes the environment and several files.
var defaults = sync.OnceValues(func() (*pgconn.Config, error) {
	return pgconn.ParseConfig("sslmode=disable target_session_attrs=any")
})

func (p *postgresProbe) connect(ctx context.Context) (*pgconn.PgConn, error) {
	settings, err := defaults()
	if err != nil {
		return nil, err
	}
	settings = settings.Copy()
	settings.Host, settings.Port, settings.Fallbacks = p.Host, p.Port, nil
	settings.User, settings.Database, settings.Password, settings.TLSConfig = p.User, p.Database, "", p.TLS.Clone()
	settings.RuntimeParams = map[string]string{"application_name": "failoverd-probe"}
	if curve := tls.CurveID(p.curve.Load()); curve != 0 {
		settings.TLSConfig.CurvePreferences = []tls.CurveID{curve}
	}
	conn, err := pgconn.ConnectConfig(ctx, settings)
	if err != nil {
		p.curve.Store(0)
	} else if secured, ok := conn.Conn().(*tls.Conn); ok && secured.ConnectionState().Version >= tls.VersionTLS13 {
		// In earlier versions the list also limits the certificate's curve.
		p.curve.Store(uint32(secured.ConnectionState().CurveID))
	}
	return conn, err
}

func (p *postgresProbe) Check(ctx context.Context) error {
	conn, err := p.connect(ctx)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == "53300" {
		return fmt.Errorf("%w: %s", ErrOverloaded, pgErr.Message)
	} else if err != nil {
		return err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, "select where pg_catalog.pg_is_in_recovery()").ReadAll()
	if err != nil {
		return err
	}
	if p.Primary && len(results) == 1 && results[0].CommandTag.RowsAffected() > 0 {
		return errors.New("the primary is read-only")
	}
	return nil
}
