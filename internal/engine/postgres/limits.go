package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"strconv"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// limitLabels are the settings of which a standby needs at least its primary's
// value, and what pg_controldata calls them.
var limitLabels = [...]struct{ name, label string }{
	{"max_connections", "max_connections setting"},
	{"max_worker_processes", "max_worker_processes setting"},
	{"max_wal_senders", "max_wal_senders setting"},
	{"max_prepared_transactions", "max_prepared_xacts setting"},
	{"max_locks_per_transaction", "max_locks_per_xact setting"},
}

// Limits gives the least value that a standby needs of each such setting.
func (c Control) Limits() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for at, limit := range limitLabels {
			if !yield(limit.name, c.limits[at]) {
				return
			}
		}
	}
}

// LimitArgs returns the arguments that let a latched instance start although its
// configuration has lowered a limit which its primary has not lowered yet.
func (i Instance) LimitArgs(ctx context.Context) ([]string, error) {
	if _, err := os.Stat(i.Latch()); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	control, err := i.Control(ctx)
	if err != nil {
		return nil, err
	}
	var args []string
	for name, needed := range control.Limits() {
		// If the configuration cannot be read, the start says why.
		if value, err := i.ConfiguredLimit(ctx, name); err == nil && value < needed {
			args = append(args, "-c", fmt.Sprintf("%s=%d", name, needed))
		}
	}
	return args, nil
}

// ConfiguredLimit is the value that the next start would read.
func (i Instance) ConfiguredLimit(ctx context.Context, name string) (int, error) {
	answer, _, _ := i.ask(ctx, append([]string{"-C", name}, i.Args()...))
	return strconv.Atoi(answer)
}

// ReadAtStart returns those of the parameters that only a restart changes.
func (i Instance) ReadAtStart(ctx context.Context, names []string) ([]string, error) {
	conn, err := i.Dial(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	return pgsession.Texts(ctx, conn, `select name from pg_settings where context = 'postmaster' and name = any ($1) order by name`, names)
}
