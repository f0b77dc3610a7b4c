package sessionfacts

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// idleLimit is how long the session keeps one of PostgreSQL's connections after the last question.
const idleLimit = 5 * time.Second

// session is a superuser's, which the questions use in turn.
type session struct {
	instance func() postgres.Instance
	lock     watch.Mutex
	conn     *pgx.Conn
	idle     *time.Timer
}

// enter takes a place in a channel, unless the caller gives up first.
func enter(ctx context.Context, places chan struct{}) error {
	select {
	case places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// row runs a query that gives one row. Whatever goes wrong, the question may be asked again.
func (s *session) row(ctx context.Context, query string, args []any, into ...any) error {
	if err := enter(ctx, s.lock); err != nil {
		return err
	}
	defer s.lock.Unlock()
	// A caller that gives up would otherwise break the session for the others.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryLimit)
	defer cancel()
	if s.idle == nil {
		s.idle = time.AfterFunc(idleLimit, s.close)
	}
	defer s.idle.Reset(idleLimit)
	if s.conn == nil || s.conn.IsClosed() {
		instance := s.instance()
		target := instance.Target(instance.Home)
		// It commits nothing, and must see the server's own value.
		delete(target.Settings, "synchronous_commit")
		conn, err := postgres.Open(ctx, target, func(ctx context.Context, t pgsession.Target) (*pgx.Conn, error) {
			return pgsession.OpenAny(ctx, t, cmp.Or(t.Database, model.UsualDatabase), model.UsualDatabase, model.OwnDatabase)
		})
		if err != nil {
			return unavailable("cannot log in to PostgreSQL: %s", pgsession.Brief(err))
		}
		s.conn = conn
	}
	if err := s.conn.QueryRow(ctx, query, args...).Scan(into...); err != nil {
		return unavailable("PostgreSQL did not answer: %s", pgsession.Brief(err))
	}
	return nil
}

func (s *session) close() {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), queryLimit)
		defer cancel()
		_ = s.conn.Close(ctx)
	}
}

// inDatabase opens a superuser's session in a database that a client has named.
func inDatabase[T any](ctx context.Context, i postgres.Instance, name []byte, read func(context.Context, *pgx.Conn) (T, error)) (T, error) {
	var value T
	// A zero byte would end the name, and what follows would be read as the session's settings.
	if len(name) == 0 || bytes.IndexByte(name, 0) >= 0 {
		return value, model.Errorf(model.CodeInvalid, "%q is not the name of a database", name)
	}
	ctx, cancel := context.WithTimeout(ctx, queryLimit)
	defer cancel()
	target := i.Target(string(name))
	target.Settings["lock_timeout"], target.Settings["client_connection_check_interval"] = "500ms", "500ms"
	conn, err := postgres.Open(ctx, target, pgsession.Open)
	if err == nil {
		defer conn.Close(ctx)
		value, err = read(ctx, conn)
	}
	if pgsession.Barred(err) {
		return value, model.Errorf(model.CodeNotFound, "cannot open the database %q: %s", name, pgsession.Brief(err))
	} else if err != nil {
		return value, unavailable("cannot read the database %q: %s", name, pgsession.Brief(err))
	}
	return value, nil
}

// shared lets those who ask at once use one result. Nobody gets one whose reading began before they asked.
type shared[T any] struct {
	lock    watch.Mutex
	results map[string]result[T]
}

type result[T any] struct {
	began time.Time
	value T
}

func newShared[T any]() *shared[T] { return &shared[T]{watch.NewMutex(), map[string]result[T]{}} }

func (s *shared[T]) get(ctx context.Context, key string, read func() (T, error)) (value T, err error) {
	asked := time.Now()
	if err := enter(ctx, s.lock); err != nil {
		return value, err
	}
	defer s.lock.Unlock()
	if last := s.results[key]; last.began.After(asked) {
		return last.value, nil
	}
	maps.DeleteFunc(s.results, func(_ string, r result[T]) bool { return asked.Sub(r.began) > idleLimit })
	began := time.Now()
	if value, err = read(); err == nil {
		s.results[key] = result[T]{began, value}
	}
	return value, err
}
