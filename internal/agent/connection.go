package agent

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
)

const (
	// loginPatience is how long a login takes before the agent asks whether the server works at all.
	loginPatience = 500 * time.Millisecond
	loginTimeout  = 10 * time.Minute
)

var errLoginWaits = errors.New("its login waits, probably for a lock on a system catalog")

// connection is the supervisor's session. It stays open, so that the agent keeps its place when clients have taken every other.
type connection struct {
	session *postgres.Session
	login   *login
	// others are databases to log in to if the home has gone.
	others []string
	// moved is when the session was last closed in order to find the home.
	moved fencing.Instant
}

// login runs beside the supervisor. One that waits for a lock keeps its place in the server
// even if its client gives up, so trying again and again would use up the application's.
type login struct {
	cancel  context.CancelFunc
	done    chan struct{}
	session *postgres.Session
	err     error
}

// observe asks the server where it stands.
func (d *database) observe(ctx context.Context) (observed postgres.Observation, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if d.session != nil {
		observed, err = d.session.Observe(ctx)
		switch {
		case err == nil && observed.Homeless && (d.moved == 0 || monotonic.Now().Sub(d.moved) > upkeepEvery):
			d.moved, d.due = monotonic.Now(), 0
		case err == nil, !d.session.Broken(), ctx.Err() != nil:
			return observed, err
		}
		// That somebody has ended our session says nothing of the server.
		d.disconnect()
	}
	if err := d.connect(ctx); err != nil {
		return postgres.Observation{}, err
	}
	return d.session.Observe(ctx)
}

func (d *database) connect(ctx context.Context) error {
	if d.login == nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loginTimeout)
		l, instance, others := &login{cancel: cancel, done: make(chan struct{})}, d.Instance, d.others
		d.login = l
		go func() {
			defer close(l.done)
			defer cancel()
			l.session, l.err = instance.Connect(ctx, others...)
		}()
	}
	for l := d.login; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(loginPatience):
			if d.Answers(ctx) && !isClosed(l.done) {
				return errLoginWaits
			}
		case <-l.done:
			if d.login, d.session = nil, l.session; l.err == nil && d.session.AtHome() && d.Home != d.session.Database() {
				d.Home, d.configured = d.session.Database(), 0
			}
			return l.err
		}
	}
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (d *database) disconnect() {
	if l := d.login; l != nil {
		l.cancel()
		<-l.done
		d.login, d.session = nil, l.session
	}
	if d.session != nil {
		d.session.Close()
		d.session = nil
	}
}

// ownTrouble reports whether an error is only that of the agent's session, in a server that works.
func (d *database) ownTrouble(ctx context.Context, err error) bool {
	if pgsession.Rejected(err) || errors.Is(err, errLoginWaits) {
		return true
	} else if pgsession.Code(err) != "" || pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return d.Answers(ctx)
}
