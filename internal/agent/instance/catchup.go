package instance

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/peers"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/repositories"
)

// A standby that was away, or lags, may lack commits that its lost primary had archived. So while it hears from
// no primary, it takes the segments that follow its own from the archive.

const (
	// fetchTimeout bounds the read of one file.
	fetchTimeout = 10 * time.Second
	// replayPatience is longer than PostgreSQL waits between two looks into pg_wal.
	replayPatience = 1500 * time.Millisecond
	// fetchAhead bounds the segments that wait to be replayed.
	fetchAhead = 16
)

// catchUp is one spell without a primary.
type catchUp struct {
	model.CatchUp
	store *repositories.Set
	size  wal.LSN
	fetch *fetch
	// placed is the end of the last segment that was taken. moved is when that or the replay last advanced.
	placed, replayed wal.LSN
	moved, again     fencing.Instant
}

// fetch runs beside the reconciler, which never waits for it: a repository may hang.
type fetch struct {
	name string
	// from is where the standby's log ends, and zero for a history file.
	from    wal.LSN
	began   fencing.Instant
	cancel  context.CancelFunc
	found   atomic.Bool
	done    chan struct{}
	content []byte
	err     error
}

// EndCatchUp ends the spell, if there is one.
func (d *Database) EndCatchUp() {
	if d.catchUp.fetch != nil {
		d.catchUp.fetch.cancel()
	}
	d.catchUp = catchUp{}
}

// CatchUp takes one step, and reports how far it has come.
func (d *Database) CatchUp(ctx context.Context, p reconcile.Pass, observed admin.Observation, patience time.Duration) model.CatchUp {
	c, now := &d.catchUp, monotonic.Now()
	if observed.Replayed != c.replayed {
		c.replayed, c.moved = observed.Replayed, now
	}
	if err := d.takeArchived(ctx, p, observed); err != nil {
		c.Trouble, c.again = fmt.Sprintf("%.300s", err), now.Add(time.Second)
	}
	reading := c.fetch != nil && c.fetch.found.Load()
	replaying := c.replayed < c.placed && now.Sub(c.moved) < replayPatience
	// Another segment is likely to follow one that was there.
	expecting := c.fetch != nil && c.again == 0 && now.Sub(c.fetch.began) < patience
	report := c.CatchUp
	report.Awaited, report.Ahead = reading || replaying || expecting, c.Ahead || reading || replaying
	report.Level = c.Level && !report.Ahead
	return report
}

func (d *Database) takeArchived(ctx context.Context, p reconcile.Pass, observed admin.Observation) (err error) {
	ctx, cancel := context.WithTimeout(ctx, reconcile.CallTimeout)
	defer cancel()
	c := &d.catchUp
	if c.size == 0 {
		if c.size, err = d.session.SegmentSize(ctx); err != nil {
			return err
		}
	}
	if f := c.fetch; f != nil && watch.Closed(f.done) {
		c.fetch, c.Ahead, c.Level, c.Trouble = nil, f.found.Load(), f.err == nil && f.content == nil, ""
		if f.err != nil {
			return f.err
		} else if c.Level {
			c.again = monotonic.Now().Add(max(time.Second, 4*monotonic.Now().Sub(f.began)))
			return nil
		}
		if err := d.PlaceWAL(f.name, f.content, int(f.from%c.size)); err != nil {
			return err
		}
		if c.again, c.Ahead, c.moved = 0, false, monotonic.Now(); f.from != 0 {
			c.placed, c.Segments = f.from-f.from%c.size+c.size, c.Segments+1
		}
		_ = d.session.EndReceiver(ctx) // Otherwise it ends at its own timeout, or at the promotion.
	}
	from := max(observed.Position.LSN, c.placed)
	if c.fetch == nil && monotonic.Now() >= c.again && from < observed.Replayed+fetchAhead*c.size {
		return d.startFetch(ctx, p, observed.Position.Timeline, from)
	}
	return nil
}

// startFetch asks for the history of a later timeline if the standby lacks one, and else for the segment with an offset.
func (d *Database) startFetch(ctx context.Context, p reconcile.Pass, on wal.Timeline, from wal.LSN) error {
	c := &d.catchUp
	key, err := d.Dir.BackupKey()
	if err != nil {
		return err
	} else if c.store == nil {
		c.store = repositories.Open(p.Archiving.Spec, d.Dir.Path, key)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
	f := &fetch{name: p.Lineage.Segment(from, c.size), from: from, began: monotonic.Now(), cancel: cancel, done: make(chan struct{})}
	if current := p.Lineage.Current(); current > on {
		if _, err := os.Stat(d.WALFile(current.HistoryFile())); errors.Is(err, fs.ErrNotExist) {
			f.name, f.from = current.HistoryFile(), 0
		}
	}
	c.fetch = f
	go func(store *repositories.Set, a model.Assignment) {
		defer d.Wake.Raise()
		defer close(f.done)
		defer cancel()
		f.content, f.err = store.ReadWAL(ctx, a.SystemID, f.name, func() { f.found.Store(true) })
		if f.err != nil && f.found.Load() && !key.CanRead() && a.Archiving.Spec.Backup.Traits().UsesKey {
			f.content, f.err = d.borrowWAL(ctx, a, f.name)
		}
	}(c.store, p.Assignment)
	return nil
}

// borrowWAL has the node that runs the restore tests, and so has the key, read a file.
func (d *Database) borrowWAL(ctx context.Context, a model.Assignment, name string) (content []byte, err error) {
	reader := a.Archiving.Spec.Backup.Verify.Node
	if _, isNode := a.Database.Nodes[reader]; isNode && reader != d.name() {
		peer := peers.Agent(d.Dir, a, reader)
		defer peer.Close()
		if content, err = api.Call[[]byte](ctx, peer, api.RouteNodeWAL, name); err == nil {
			return content, nil
		}
	}
	return nil, fmt.Errorf("only %s has the key, and it does not pass the WAL on; copy backup.key to %s", reader, d.Dir.Path)
}
