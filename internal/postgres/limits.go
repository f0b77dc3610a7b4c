package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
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
	for at, limit := range limitLabels {
		output, err := Command(ctx, i.BinDir, "postgres", append([]string{"-C", limit.name}, i.Args()...)...).Output()
		// If the configuration cannot be read, the start says why.
		if value, _ := strconv.Atoi(strings.TrimSpace(string(output))); err == nil && value < control.limits[at] {
			args = append(args, "-c", fmt.Sprintf("%s=%d", limit.name, control.limits[at]))
		}
	}
	return args, nil
}

// ReadAtStart returns those of the parameters that only a restart changes.
func (i Instance) ReadAtStart(ctx context.Context, names []string) ([]string, error) {
	conn, err := i.Dial(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, `select name from pg_settings where context = 'postmaster' and name = any ($1) order by name`, names)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
