// Package sessionfacts tells a proxy what only a superuser can find out for its sessions: what became
// of a COMMIT that got no answer, whether the log is durable, and which custom settings a database uses.
package sessionfacts

import (
	"context"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// patience is how long a question waits for its answer to come about. Then the proxy asks again.
	patience = time.Second
	// lookEvery is the pause between two looks at something that gives no signal.
	lookEvery = 10 * time.Millisecond
	// queryLimit bounds each use of a session.
	queryLimit = 5 * time.Second
	// logReaders bounds the questions that read WAL at once, each with its buffers.
	logReaders = 4
)

// World is what the answers depend on.
type World struct {
	Instance    func() postgres.Instance
	Assignments *watch.Value[model.Assignment]
	// Holds reports whether an assignment makes this node the primary.
	Holds func(model.Assignment) bool
}

// Facts answers the questions. After a failover hundreds come at once, so they share sessions and results.
type Facts struct {
	world    World
	session  *session
	progress *shared[progress]
	foreign  *shared[bool]
	names    *shared[api.SettingNames]
	readers  chan struct{}
}

// New returns one that opens no session until it is asked.
func New(world World) *Facts {
	return &Facts{
		world: world, session: &session{instance: world.Instance, lock: watch.NewMutex()}, readers: make(chan struct{}, logReaders),
		progress: newShared[progress](), foreign: newShared[bool](), names: newShared[api.SettingNames](),
	}
}

// Close ends the session that is kept between questions.
func (f *Facts) Close() { f.session.close() }

func unavailable(format string, args ...any) error {
	return model.Errorf(model.CodeUnavailable, format, args...)
}

// awaitEpoch returns the assignment in which this node is the primary of an epoch, and has written in it.
func (f *Facts) awaitEpoch(ctx context.Context, epoch fencing.Epoch, deadline time.Time) (model.Assignment, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	// The error shows in the assignment.
	_, _ = f.world.Assignments.Until(ctx, func(a model.Assignment) bool { return a.Epoch > epoch || a.Epoch == epoch && a.Writing })
	return f.inEpoch(epoch)
}

func (f *Facts) inEpoch(epoch fencing.Epoch) (model.Assignment, error) {
	a := f.world.Assignments.Get()
	if a.Epoch != epoch || !a.Writing || !f.world.Holds(a) {
		return a, unavailable("this node is not the writing primary of epoch %d", epoch)
	}
	return a, nil
}

// persist tries until the answer is no longer "unavailable", or the deadline has passed. It backs off, since a try may read WAL.
func persist(ctx context.Context, deadline time.Time, try func() error) error {
	for pause := lookEvery; ; pause *= 2 {
		err := try()
		left := time.Until(deadline)
		if model.CodeOf(err) != model.CodeUnavailable || left <= 0 || !watch.Sleep(ctx, min(pause, left), nil) {
			return err
		}
	}
}
