package instance

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// loginPatience is how long a login takes before the agent asks whether the server works at all.
	loginPatience = 500 * time.Millisecond
	loginTimeout  = 10 * time.Minute
)

var errLoginWaits = errors.New("its login waits, probably for a lock on a system catalog")

// connection is the reconciler's session. It stays open, so that the agent keeps its place when clients have taken every other.
type connection struct {
	session *admin.Session
	login   *login
	// others are databases to log in to if the home has gone.
	others []string
	// moved is when the session was last closed in order to find the home.
	moved fencing.Instant
}

// login runs beside the reconciler. One that waits for a lock keeps its place in the server
// even if its client gives up, so trying again and again would use up the application's.
type login struct {
	cancel  context.CancelFunc
	done    chan struct{}
	session *admin.Session
	err     error
}

// Observe asks the server where it stands.
func (d *Database) Observe(ctx context.Context) (observed admin.Observation, err error) {
	ctx, cancel := context.WithTimeout(ctx, reconcile.CallTimeout)
	defer cancel()
	if d.session != nil {
		observed, err = d.session.Observe(ctx)
		switch {
		case err == nil && observed.Homeless && (d.moved == 0 || monotonic.Now().Sub(d.moved) > MaintenanceEvery):
			d.moved, d.due = monotonic.Now(), 0
		case err == nil, !d.session.Broken(), ctx.Err() != nil:
			return observed, err
		}
		// That somebody has ended our session says nothing of the server.
		d.Disconnect()
	}
	if err := d.connect(ctx); err != nil {
		return admin.Observation{}, err
	}
	return d.session.Observe(ctx)
}

func (d *Database) connect(ctx context.Context) error {
	if d.login == nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loginTimeout)
		l, instance, others := &login{cancel: cancel, done: make(chan struct{})}, d.Instance, d.others
		d.login = l
		go func() {
			defer close(l.done)
			defer cancel()
			l.session, l.err = admin.Connect(ctx, instance, others...)
		}()
	}
	for l := d.login; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(loginPatience):
			if d.Answers(ctx) && !watch.Closed(l.done) {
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

// Session is the one that Observe has opened.
func (d *Database) Session() reconcile.Session { return d.session }

// Heartbeat commits one.
func (d *Database) Heartbeat(ctx context.Context, epoch fencing.Epoch, stamp time.Time) error {
	trouble, err := d.session.Heartbeat(ctx, epoch, stamp)
	if err != nil {
		return err
	}
	// Only what lasts for two beats is worth a warning.
	if d.beatTrouble = ""; d.missedBeat {
		d.beatTrouble = trouble
	}
	d.missedBeat = trouble != ""
	return nil
}

// Disconnect ends the session, and any login that is under way.
func (d *Database) Disconnect() {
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

// OwnTrouble reports whether an error is only that of the agent's session, in a server that works.
func (d *Database) OwnTrouble(ctx context.Context, err error) bool {
	if pgsession.Rejected(err) || errors.Is(err, errLoginWaits) {
		return true
	} else if pgsession.Code(err) != "" || pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, reconcile.CallTimeout)
	defer cancel()
	return d.Answers(ctx)
}
