package ledger

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab/network"
	"github.com/failoverd/failoverd/internal/lab/tickets"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// pause separates writes, and so is the resolution of a verdict.
	pause = 20 * time.Millisecond
	// writeTimeout is long, so that a stall is not a failure. It adds nothing
	// to an outage: a writer leaves as soon as the database has moved.
	writeTimeout = 10 * time.Second
	// stall is how long a write waits before the writer looks for a move.
	stall = 200 * time.Millisecond
)

// Target is a database to write to.
type Target struct {
	Node    model.MemberName
	Address netip.AddrPort
	// Database is empty for the usual one.
	Database string
}

// Writer commits one row after another, on one connection while that works.
type Writer struct {
	// Locate says where the database is now.
	Locate func(context.Context) (Target, error)
	Dial   network.DialFunc
	// Stays keeps a connection that is read-only, and so writes from the moment that it is not.
	Stays bool
	// Sells has each write also sell the first seat that is free.
	Sells bool

	target Target
	conn   *pgx.Conn
}

// Start writes into a ledger until stop is called, which waits for the end.
func (w *Writer) Start(ledger *Ledger) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		defer w.disconnect()
		for watch.Sleep(ctx, pause, nil) {
			entry := Entry{ID: ledger.nextID(), Sent: time.Now()}
			// A write that stop interrupted is not the database's failure.
			if entry.Err = w.write(ctx, &entry); entry.Err == nil || ctx.Err() == nil {
				ledger.record(entry)
			}
			if pgErr, ok := errors.AsType[*pgconn.PgError](entry.Err); entry.Err != nil && (!w.Stays || !ok || pgErr.Code != "25006") {
				w.disconnect()
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (w *Writer) write(ctx context.Context, entry *Entry) (err error) {
	if w.conn == nil {
		if w.target, err = w.Locate(ctx); err != nil {
			return err
		}
	}
	entry.Node = w.target.Node

	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	watching.Go(func() {
		w.awaitMove(ctx)
		cancel()
	})

	if w.conn == nil {
		if w.conn, err = tickets.Connect(ctx, w.Dial, w.target.Address, w.target.Database); err != nil {
			return err
		}
	}
	entry.Sent = time.Now()
	if w.Sells {
		return w.conn.QueryRow(ctx, fmt.Sprintf("select sell_seat(%d)", entry.ID), pgx.QueryExecModeSimpleProtocol).Scan(&entry.Seat)
	}
	_, err = w.conn.Exec(ctx, fmt.Sprintf("insert into ledger values (%d)", entry.ID))
	return err
}

// awaitMove returns when the database is no longer at the target, or ctx ends.
func (w *Writer) awaitMove(ctx context.Context) {
	for wait := stall; watch.Sleep(ctx, wait, nil); wait = pause {
		if target, err := w.Locate(ctx); err == nil && target != w.target {
			return
		}
	}
}

func (w *Writer) disconnect() {
	if w.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), stall)
		defer cancel()
		_ = w.conn.Close(ctx)
		w.conn = nil
	}
}
