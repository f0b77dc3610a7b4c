package instance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/distance"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
)

const (
	// MaintenanceEvery is how often what the agent keeps in the database is checked.
	MaintenanceEvery = 5 * time.Second
	// maintenanceAgain is the pause after a change or a failure.
	maintenanceAgain = time.Second
)

// duty is one part of the maintenance. Its failure stops no other.
type duty struct {
	// what follows the words "it cannot".
	what string
	do   func(context.Context) error
}

// maintenance is what the last maintenance of the running server found.
type maintenance struct {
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
	missedBeat  bool
	// tried is the configuration of which unstartable is known.
	tried       postgres.Layers
	unstartable string
	// raised is set if the server was started with its primary's limits in place of its own.
	raised bool
}

// Maintain brings a running server's configuration up to date, and now and then does its other duties.
func (d *Database) Maintain(ctx context.Context, p reconcile.Pass) {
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
	}, d.dutiesOfRole(p), []duty{
		{"drop the slots that its standbys used before the adoption", func(ctx context.Context) error {
			return d.dropReplacedSlots(ctx, a)
		}},
		{"limit its slots", func(ctx context.Context) error { return d.keepOwnersSettings(ctx, a) }},
		{"record its volumes", func(context.Context) error { return d.noteVolumes() }},
		{"look at its settings and slots", d.lookAround},
		{"record the configuration that it runs on", func(ctx context.Context) error { return d.noteRunning(ctx, a) }},
	}) {
		dutyCtx, cancel := context.WithTimeout(ctx, reconcile.CallTimeout)
		err := next.do(dutyCtx)
		cancel()
		if err == nil {
			continue
		}
		if d.failed = append(d.failed, next.what); slices.Contains(before, next.what) {
			d.failing = append(d.failing, fmt.Sprintf("it cannot %s: %s", next.what, strings.ReplaceAll(err.Error(), "\n", "; ")))
		}
	}
	d.version, d.epoch, d.badLines, d.due = a.Version, a.Epoch, d.AccessTrouble(), monotonic.Now().Add(MaintenanceEvery)
	if d.rejectedFiles = d.RejectedAutoFiles(); changed || len(d.failed) > 0 {
		d.due = monotonic.Now().Add(maintenanceAgain)
	}
}

func (d *Database) dutiesOfRole(p reconcile.Pass) []duty {
	if p.Holder != d.name() {
		return []duty{
			// They are left from when it was the primary, and would keep its log and hold back the present one's vacuum.
			{"drop the slots of its former standbys", func(ctx context.Context) error { return d.session.KeepSlots(ctx, nil) }},
			{"drop the slots that the primary has taken over", func(ctx context.Context) error { return d.dropMovedSlots(ctx, p) }},
		}
	}
	// A diverged node has a slot too, which holds the log that it will need to rejoin.
	standbys := slices.DeleteFunc(slices.Clone(p.Nodes), func(name model.MemberName) bool {
		return name == d.name() || slices.Contains(p.Cold, name)
	})
	return []duty{
		{"keep its standbys' slots", func(ctx context.Context) error { return d.session.KeepSlots(ctx, standbys) }},
		{"keep failoverd's roles and tables", d.session.Install},
		{"have its history files archived", func(ctx context.Context) error { return d.OfferHistories(ctx, d.session, p.Lineage) }},
	}
}

// dropMovedSlots removes a former primary's own copy of each logical slot that
// the present one has taken over, since that keeps the slot from being synchronized.
func (d *Database) dropMovedSlots(ctx context.Context, p reconcile.Pass) error {
	if !p.Found.Streaming || !slices.ContainsFunc(d.slots, func(slot model.Slot) bool { return slot.Failover && !slot.Synced }) {
		return nil
	}
	inspectCtx, cancel := distance.WithTimeout(ctx, 2*distance.Farthest)
	defer cancel()
	var moved []string
	for _, slot := range d.InspectPeer(inspectCtx, p.Assignment, p.Holder).Slots {
		if slot.Failover {
			moved = append(moved, slot.Name)
		}
	}
	return d.session.DropMovedSlots(ctx, moved)
}

func (d *Database) dropReplacedSlots(ctx context.Context, a model.Assignment) error {
	for node, layout := range a.Ownership.Layouts {
		if layout.Slot != "" && a.Holder == d.name() && !a.Ownership.Released {
			if err := d.session.DropReplacedSlot(ctx, layout.Slot, node); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Database) lookAround(ctx context.Context) error {
	slots, err := d.session.ForeignSlots(ctx)
	if err != nil {
		return err
	}
	d.slots = slots
	if d.pending, err = d.session.PendingRestart(ctx); err != nil {
		return err
	}
	d.others, err = d.session.OpenDatabases(ctx)
	return err
}
