package logins

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	queryTimeout = 3 * time.Second
	// pollEvery is how often PostgreSQL is asked whether it is up and promoted, however many logins wait for that.
	pollEvery = 5 * time.Millisecond
)

var (
	errInRecovery = errors.New("PostgreSQL is still in recovery")
	errNotLocated = errors.New("the agent has yet to find its PostgreSQL")
)

// catalog reads roles over one superuser's session.
type catalog struct {
	instance func() postgres.Instance
	turn     watch.Mutex
	conn     *pgx.Conn
	// down is why the last attempt to connect failed.
	down                 error
	downAt, inRecoveryAt time.Time
	// nonce is the database's own secret for mock salts. Its clones have the same.
	nonce []byte
}

// role is what PostgreSQL knows of a name, at one moment.
type role struct {
	exists, canLogin bool
	// password is the stored secret, and empty if there is none or it has expired.
	password string
	groups   []string
	// prefersMD5, iterations and nonce shape the exchange with a role that has no password.
	prefersMD5 bool
	iterations int
	nonce      []byte
	hbaFile    string
	version    int
}

// roleQuery lacks the condition on the name. It does not use pg_has_role, by which a superuser is a member of every role.
const roleQuery = `
	select pg_is_in_recovery(), a.oid is not null, coalesce(rolcanlogin, false),
	       coalesce(case when rolvaliduntil is null or rolvaliduntil >= clock_timestamp() then rolpassword end, ''),
	       array(with recursive held(id) as (select a.oid union select roleid from pg_auth_members join held on member = id)
	             select (select rolname::text from pg_authid where oid = id) from held where id is not null),
	       current_setting('password_encryption') = 'md5', coalesce(current_setting('scram_iterations', true), '4096')::int,
	       current_setting('hba_file'), current_setting('server_version_num')::int / 10000
	from (select) one left join pg_authid a on `

// role fails with errInRecovery if a primary is asked for and this is none.
func (c *catalog) role(ctx context.Context, name string, primary bool) (r role, err error) {
	// Only text can use the index, but other bytes may be no text in the session's database.
	query := roleQuery + `rolname = convert_from($1, 'SQL_ASCII')::name`
	if strings.ContainsFunc(name, func(c rune) bool { return c > unicode.MaxASCII }) {
		query = roleQuery + `namesend(rolname) = $1`
	}
	err = c.use(ctx, func(ctx context.Context) (err error) {
		if primary && time.Since(c.inRecoveryAt) < pollEvery {
			return errInRecovery
		}
		if c.nonce == nil {
			control, err := c.instance().Control(ctx)
			if err != nil {
				return err
			}
			c.nonce = control.MockNonce[:]
		}
		var inRecovery bool
		r.nonce = c.nonce
		err = c.conn.QueryRow(ctx, query, []byte(name)).
			Scan(&inRecovery, &r.exists, &r.canLogin, &r.password, &r.groups, &r.prefersMD5, &r.iterations, &r.hbaFile, &r.version)
		if err == nil && primary && inRecovery {
			c.inRecoveryAt, err = time.Now(), errInRecovery
		}
		return err
	})
	return r, err
}

// regexp matches byte by byte, as PostgreSQL does before a session has an encoding.
func (c *catalog) regexp(ctx context.Context, pattern, name string) (matches bool, err error) {
	err = c.use(ctx, func(ctx context.Context) error {
		return c.conn.QueryRow(ctx, `
			select convert_from($1, bytes) ~ (convert_from($2, bytes) collate "C")
			from (select case getdatabaseencoding() when 'UTF8' then 'LATIN1' else getdatabaseencoding() end) e(bytes)`,
			[]byte(name), []byte(pattern)).Scan(&matches)
	})
	return matches, err
}

// use runs queries in their turn, and again on a new session if the old one turns out to be broken.
func (c *catalog) use(ctx context.Context, queries func(context.Context) error) error {
	select {
	case c.turn <- struct{}{}:
		defer c.turn.Unlock()
	case <-ctx.Done():
		return ctx.Err()
	}
	// A caller that gives up must not break the session for the others.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryTimeout)
	defer cancel()
	if c.conn != nil {
		if err := queries(ctx); err == nil || !c.conn.IsClosed() {
			return err
		}
		c.conn = nil
	}
	if err := c.connect(ctx); err != nil {
		return err
	}
	return queries(ctx)
}

func (c *catalog) connect(ctx context.Context) error {
	instance := c.instance()
	if instance.SocketDir == "" {
		return errNotLocated
	}
	if c.down == nil || time.Since(c.downAt) >= pollEvery {
		c.conn, c.down = instance.DialAny(ctx)
		c.downAt = time.Now()
	}
	return c.down
}

func (c *catalog) close() {
	c.turn.Lock()
	defer c.turn.Unlock()
	if c.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = c.conn.Close(ctx)
		c.conn = nil
	}
}
