// Package ledger judges a failover from the client's side. Writers record every
// write that they try, and the verdict comes from that record and the surviving
// rows, never from what the cluster says of itself.
package ledger

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/core/model"
)

// ID is the key of the row that one write inserts.
type ID int64

// Seat numbers a thing that must not be sold twice.
type Seat int64

// Entry is one attempt to write.
type Entry struct {
	ID ID
	// Node is empty if the writer found no database to try.
	Node model.MemberName
	// A commit happened between Sent and Answered.
	Sent, Answered time.Time
	// Seat is the one that a seller was told it had sold, from 1.
	Seat Seat
	// Err is nil if the commit was acknowledged. A write that failed may still
	// have committed.
	Err error
}

// Ledger is the record of any number of writers.
type Ledger struct {
	mu      sync.Mutex
	lastID  ID
	entries Entries
}

// New returns an empty ledger, whose rows can share a table with others'.
func New() *Ledger { return &Ledger{lastID: ID(rand.Int64N(1 << 62))} }

func (l *Ledger) nextID() ID {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastID++
	return l.lastID
}

func (l *Ledger) record(entry Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.Answered = time.Now()
	l.entries = append(l.entries, entry)
}

// Entries returns what has been recorded so far.
func (l *Ledger) Entries() Entries {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries)
}

// Take returns what has been recorded so far, and forgets it.
func (l *Ledger) Take() (taken Entries) {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken, l.entries = l.entries, nil
	return taken
}

// Entries are in the order of their answers.
type Entries []Entry

// Acknowledged keeps the commits.
func (e Entries) Acknowledged() Entries { return e.where(func(e Entry) bool { return e.Err == nil }) }

// Failed keeps the writes that were not acknowledged.
func (e Entries) Failed() Entries { return e.where(func(e Entry) bool { return e.Err != nil }) }

// On keeps the writes that were sent to a node.
func (e Entries) On(node model.MemberName) Entries {
	return e.where(func(e Entry) bool { return e.Node == node })
}

// Since keeps the writes that were sent after a moment.
func (e Entries) Since(moment time.Time) Entries {
	return e.where(func(e Entry) bool { return e.Sent.After(moment) })
}

func (e Entries) where(keep func(Entry) bool) Entries {
	return slices.DeleteFunc(slices.Clone(e), func(e Entry) bool { return !keep(e) })
}

// Rows is the set of writes that a database holds.
type Rows map[ID]bool

// ReadRows returns the writes that a database holds, among the given ones if there are any.
func ReadRows(ctx context.Context, conn *pgx.Conn, among ...Entry) (Rows, error) {
	var ids []ID
	for _, entry := range among {
		ids = append(ids, entry.ID)
	}
	result, err := conn.Query(ctx, `select id from ledger where $1::bigint[] is null or id = any($1)`, ids)
	if err != nil {
		return nil, err
	}
	rows := Rows{}
	var id ID
	_, err = pgx.ForEachRow(result, []any{&id}, func() error {
		rows[id] = true
		return nil
	})
	return rows, err
}

// Missing keeps the commits that were acknowledged and are not among rows.
func (e Entries) Missing(rows Rows) Entries {
	return e.Acknowledged().where(func(e Entry) bool { return !rows[e.ID] })
}
