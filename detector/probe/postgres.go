package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// PostgresTarget is a PostgreSQL server and how to log in to it.
type PostgresTarget struct {
	Host           string
	Port           uint16
	User, Database string
	// TLS carries the client certificate that authenticates User.
	TLS *tls.Config
	// Password, if set, authenticates User in place of that, by SCRAM with channel binding.
	Password string
	// Primary makes a server that is in recovery fail the probe.
	Primary bool
	// Reuse says for how long after a login its session serves further checks.
	// With none, every check logs in.
	Reuse func() time.Duration
}

// Postgres returns a probe that logs in and runs a query. It is also an
// [io.Closer], which ends the session that it keeps for reuse.
func Postgres(target PostgresTarget) detector.Probe { return &postgresProbe{PostgresTarget: target} }

type postgresProbe struct {
	PostgresTarget
	// curve is the one that the server chose, until a login fails. To offer it
	// alone saves a round trip, and keys that the server would turn down.
	curve atomic.Uint32
	// moved is set if the last login found Database gone or closed, and used failoverd's own.
	moved atomic.Bool
	// kept is a session whose last check went well, and that no check is using.
	kept atomic.Pointer[session]
}

type session struct {
	*pgconn.PgConn
	opened time.Time
}

func (p *postgresProbe) connect(ctx context.Context) (*pgconn.PgConn, error) {
	// After a timeout pgconn would connect again to cancel the query, adding to the load that caused it.
	dialled := new(atomic.Bool)
	defer dialled.Store(true)
	target := pgsession.Target{
		Host: p.Host, Port: p.Port, User: p.User, TLS: p.TLS.Clone(), Password: p.Password, Bound: p.Password != "",
		Name: "failoverd-probe",
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if dialled.Load() {
				return nil, errors.ErrUnsupported
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
	if curve := tls.CurveID(p.curve.Load()); curve != 0 {
		target.TLS.CurvePreferences = []tls.CurveID{curve}
	}
	databases := []string{p.Database, model.OwnDatabase}
	if p.moved.Load() {
		slices.Reverse(databases)
	}
	conn, err := pgsession.OpenAny(ctx, target, databases...)
	if err != nil {
		p.curve.Store(0)
		return nil, err
	}
	p.moved.Store(pgsession.DatabaseOf(conn) != p.Database)
	if secured, ok := conn.PgConn().Conn().(*tls.Conn); ok && secured.ConnectionState().Version >= tls.VersionTLS13 {
		// In earlier versions the list also limits the certificate's curve.
		p.curve.Store(uint32(secured.ConnectionState().CurveID))
	}
	return conn.PgConn(), nil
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
	if err == nil {
		err = p.ask(ctx, &session{conn, opened})
	}
	switch {
	case err == nil:
		return nil
	case pgsession.Full(err):
		return fmt.Errorf("%w: %s", detector.ErrOverloaded, pgsession.Brief(err))
	case pgsession.Rejected(err):
		return fmt.Errorf("%w: %s", detector.ErrRejected, pgsession.Brief(err))
	}
	return errors.New(pgsession.Brief(err))
}

func (p *postgresProbe) reusable(s *session) bool {
	return p.Reuse != nil && time.Since(s.opened) < p.Reuse()
}

// ask runs the query, and then keeps the session or closes it.
func (p *postgresProbe) ask(ctx context.Context, s *session) error {
	// It calls no function, whose right could be revoked. The server reports its role by itself.
	_, err := s.Exec(ctx, "select").ReadAll()
	if err == nil && p.Primary && s.ParameterStatus("in_hot_standby") == "on" {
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
