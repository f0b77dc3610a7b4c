package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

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
		// If the configuration cannot be read, the start says why.
		if value, err := i.configuredLimit(ctx, limit.name); err == nil && value < control.limits[at] {
			args = append(args, "-c", fmt.Sprintf("%s=%d", limit.name, control.limits[at]))
		}
	}
	return args, nil
}

func (i Instance) configuredLimit(ctx context.Context, name string) (int, error) {
	answer, _, _ := i.ask(ctx, append([]string{"-C", name}, i.Args()...))
	return strconv.Atoi(answer)
}

// LimitsTooLow lists the limits that a standby's primary has raised above the standby's. Its replay pauses until it restarts.
func (s *Session) LimitsTooLow(ctx context.Context) (low []string, err error) {
	control, err := s.instance.Control(ctx)
	for at, limit := range limitLabels {
		var running int
		if err = cmp.Or(err, s.conn.QueryRow(ctx, `select current_setting($1)::int`, limit.name).Scan(&running)); err != nil {
			return nil, err
		} else if running < control.limits[at] {
			low = append(low, fmt.Sprintf("%s = %d", limit.name, control.limits[at]))
		}
	}
	return low, nil
}

// PendingRestart lists the settings that a restart would change.
func (s *Session) PendingRestart(ctx context.Context) (pending []string, err error) {
	type setting struct {
		Name, Value     string
		Raised, Standby bool
	}
	rows, _ := s.conn.Query(ctx, `select name, setting, raised, pg_is_in_recovery()
		from pg_settings, lateral (select source = 'command line' and name like 'max%') as r (raised) where pending_restart or raised order by name`)
	settings, err := pgx.CollectRows(rows, pgx.RowToStructByPos[setting])
	for _, found := range settings {
		if found.Raised {
			// [Instance.LimitArgs] would raise it again on a standby whose primary still has that value.
			next, _ := s.instance.configuredLimit(ctx, found.Name)
			control, _ := s.instance.Control(ctx)
			for at, limit := range limitLabels {
				if found.Standby && limit.name == found.Name {
					next = max(next, control.limits[at])
				}
			}
			if strconv.Itoa(next) == found.Value {
				continue
			}
		}
		pending = append(pending, found.Name)
	}
	return pending, err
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
