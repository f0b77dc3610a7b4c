package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
)

const (
	upkeepEvery = 5 * time.Second
	// upkeepAgain is the pause after a change or a failure.
	upkeepAgain = time.Second
)

// duty is one part of the upkeep. Its failure stops no other.
type duty struct {
	// what follows the words "it cannot".
	what string
	do   func(context.Context) error
}

// upkept is what the last upkeep of the running server found.
type upkept struct {
	due fencing.Instant
	// version and epoch are those of the assignment.
	version uint64
	epoch   fencing.Epoch
	// failed are the duties that failed, and failing those of them that had failed the time before too.
	failed, failing []string

	badLines, pending []string
	rejectedFiles     []string
	slots             []model.Slot
	tls               clientTLS
	// beatTrouble is what keeps a primary's heartbeats from their table.
	beatTrouble string
	// tried is the configuration of which unstartable is known.
	tried       postgres.Layers
	unstartable string
	// raised is set if the server was started with its primary's limits in place of its own.
	raised bool
}

// upkeep brings a running server's configuration up to date, and now and then does its other duties.
func (d *database) upkeep(ctx context.Context, p pass, more ...duty) {
	a := p.Assignment
	// A configuration that failed to be written is tried again with the rest.
	changed := d.version != a.Version || d.epoch != a.Epoch || d.stamp != d.FileStamp() || (d.configured == 0 && len(d.failed) == 0)
	if !changed && monotonic.Now() < d.due {
		return
	}
	before := d.failed
	d.failed, d.failing = nil, nil
	for _, next := range slices.Concat([]duty{
		{"update its configuration", func(ctx context.Context) error { return d.reconfigure(ctx, p) }},
	}, more, []duty{
		{"drop the slots that its standbys used before the adoption", func(ctx context.Context) error { return d.dropReplacedSlots(ctx, a) }},
		{"limit its slots", func(ctx context.Context) error { return d.keepOwners(ctx, a) }},
		{"record its volumes", func(context.Context) error { return d.noteVolumes() }},
		{"look at its settings and slots", d.lookAround},
		{"record the configuration that it runs on", func(ctx context.Context) error { return d.noteRunning(ctx, a) }},
	}) {
		dutyCtx, cancel := context.WithTimeout(ctx, callTimeout)
		err := next.do(dutyCtx)
		cancel()
		if err == nil {
			continue
		}
		if d.failed = append(d.failed, next.what); slices.Contains(before, next.what) {
			d.failing = append(d.failing, fmt.Sprintf("it cannot %s: %s", next.what, strings.ReplaceAll(err.Error(), "\n", "; ")))
		}
	}
	d.version, d.epoch, d.badLines, d.due = a.Version, a.Epoch, d.AccessTrouble(), monotonic.Now().Add(upkeepEvery)
	if d.rejectedFiles = d.RejectedAutoFiles(); changed || len(d.failed) > 0 {
		d.due = monotonic.Now().Add(upkeepAgain)
	}
}

func (d *database) dropReplacedSlots(ctx context.Context, a model.Assignment) error {
	for node, layout := range a.Ownership.Layouts {
		if layout.Slot != "" && a.Holder == d.dir.Identity.Name && !a.Ownership.Released {
			if err := d.session.DropReplacedSlot(ctx, layout.Slot, node); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *database) lookAround(ctx context.Context) error {
	slots, err := d.session.ForeignSlots(ctx)
	if err != nil {
		return err
	}
	d.slots = nil
	for _, slot := range slots {
		d.slots = append(d.slots, model.Slot(slot))
	}
	if d.pending, err = d.session.PendingRestart(ctx); err != nil {
		return err
	}
	d.others, err = d.session.OpenDatabases(ctx)
	return err
}
