package detector

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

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
	// Reuse says for how long after a login its session serves further checks.
	// With none, every check logs in.
	Reuse func() time.Duration
}

// Postgres returns a probe that logs in and runs a query. It is also an
// [io.Closer], which ends the session that it keeps for reuse.
func Postgres(target PostgresTarget) Probe { return &postgresProbe{PostgresTarget: target} }

type postgresProbe struct {
	PostgresTarget
	// curve is the one that the server chose, until a login fails. To offer it
	// alone saves a round trip, and keys that the server would turn down.
	curve atomic.Uint32
	// kept is a session whose last check went well, and that no check is using.
	kept atomic.Pointer[session]
}

type session struct {
	*pgconn.PgConn
	opened time.Time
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
	settings.RuntimeParams = map[string]string{
		"application_name": "failoverd-probe",
		// A session whose prober has vanished gives its slot back in a minute.
		"tcp_keepalives_idle": "30", "tcp_keepalives_interval": "10", "tcp_keepalives_count": "3",
	}
	// After a timeout pgconn would connect again to cancel the query, adding to the load that caused it.
	dial, dialled := settings.DialFunc, new(atomic.Bool)
	settings.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if dialled.Load() {
			return nil, errors.ErrUnsupported
		}
		return dial(ctx, network, address)
	}
	defer dialled.Store(true)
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
	if kept := p.kept.Swap(nil); kept != nil && !p.reusable(kept) {
		_ = kept.Close(ctx)
	} else if kept != nil && p.ask(ctx, kept) == nil {
		return nil
	}
	// A kept session may have ended with a restart, so only a new one can fail the check.
	opened := time.Now()
	conn, err := p.connect(ctx)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == "53300" {
		return fmt.Errorf("%w: %s", ErrOverloaded, pgErr.Message)
	} else if err != nil {
		return err
	}
	return p.ask(ctx, &session{conn, opened})
}

func (p *postgresProbe) reusable(s *session) bool {
	return p.Reuse != nil && time.Since(s.opened) < p.Reuse()
}

// ask runs the query, and then keeps the session or closes it.
func (p *postgresProbe) ask(ctx context.Context, s *session) error {
	results, err := s.Exec(ctx, "select where pg_catalog.pg_is_in_recovery()").ReadAll()
	if err == nil && p.Primary && len(results) == 1 && results[0].CommandTag.RowsAffected() > 0 {
		err = errors.New("the primary is read-only")
	}
	if err != nil || !p.reusable(s) || !p.kept.CompareAndSwap(nil, s) {
		_ = s.Close(ctx)
		// After a timeout pgconn would hold on to the socket for 15 s.
		_ = s.Conn().Close()
	}
	return err
}

// Close is for when no check is under way.
func (p *postgresProbe) Close() error {
	if kept := p.kept.Swap(nil); kept != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		return kept.Close(ctx)
	}
	return nil
}
