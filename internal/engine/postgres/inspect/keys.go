package inspect

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// Keys are values of a table's primary key, as PostgreSQL prints them.
type Keys struct {
	// Table is quoted as in SQL.
	Table   string
	Columns []string
	// Values has a list for each column.
	Values [][]string
}

// FindKeys says for each of some tables which of the keys it has, or nil if that cannot be told.
func FindKeys(ctx context.Context, i postgres.Instance, database string, tables []Keys) ([][]bool, error) {
	target := i.Target(database)
	target.Settings = map[string]string{"client_encoding": "UTF8", "default_transaction_read_only": "on", "lock_timeout": "1s"}
	conn, err := postgres.Open(ctx, target, pgsession.Open)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	found := make([][]bool, len(tables))
	for at, keys := range tables {
		found[at], _ = findKeys(ctx, conn, keys)
	}
	return found, ctx.Err()
}

func findKeys(ctx context.Context, conn *pgx.Conn, keys Keys) ([]bool, error) {
	if len(keys.Values) == 0 || len(keys.Values) != len(keys.Columns) {
		return nil, errors.New("there are no keys")
	}
	// A cast to a type of the user's could run their function as the superuser, so a domain is taken for its base.
	var table string
	var types []string
	err := conn.QueryRow(ctx, `select c.oid::regclass::text, array(
			select format_type(base.oid, -1) from unnest($2::text[]) with ordinality as key (name, at)
			join pg_attribute on attrelid = c.oid and attname = name join pg_type t on t.oid = atttypid
			join pg_type base on base.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
				and base.typnamespace = 'pg_catalog'::regnamespace order by at)
		from pg_class c where c.oid = to_regclass($1) and relkind = 'r'`, keys.Table, keys.Columns).Scan(&table, &types)
	if errors.Is(err, pgx.ErrNoRows) {
		return make([]bool, len(keys.Values[0])), nil // The table was lost too.
	} else if err != nil || len(types) != len(keys.Columns) {
		return nil, err
	}
	var lists, names, matches []string
	var args []any
	for at, column := range keys.Columns {
		lists, args = append(lists, fmt.Sprintf("$%d::text[]", at+1)), append(args, keys.Values[at])
		names = append(names, fmt.Sprint("v", at))
		matches = append(matches, fmt.Sprintf("t.%s = key.v%d::%s", pgx.Identifier{column}.Sanitize(), at, types[at]))
	}
	rows, _ := conn.Query(ctx, fmt.Sprintf(`select exists (select from only %s t where %s)
		from unnest(%s) with ordinality as key (%s, at) order by key.at`,
		table, strings.Join(matches, " and "), strings.Join(lists, ", "), strings.Join(names, ", ")), args...)
	return pgx.CollectRows(rows, pgx.RowTo[bool])
}
