package loss

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/engine/postgres/private"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
)

// whatFile finds a file's relation. A table's first file has the table's OID for
// its number, which still names it once it has been truncated or rewritten.
const whatFile = `
	select format('%I.%I', nspname, relname), c.oid is distinct from owner,
	       relkind not in ('r', 'm') or not relispopulated or (nspname, relname) in
	           (('failoverd', 'heartbeat'), ('pg_catalog', 'pg_statistic'), ('pg_catalog', 'pg_statistic_ext_data')),
	       nspname = 'pg_catalog' and relname <> 'pg_largeobject'
	from pg_filenode_relation($1, $2) as owner, pg_class c join pg_namespace n on n.oid = relnamespace
	where c.oid = coalesce(owner::oid, $2)`

// export names the files, and writes the rows that lost transactions left in them.
func (s *survey) export(ctx context.Context, server *private.Server, out *lines) error {
	conn, err := server.Await(ctx, s.end)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// A name is in the encoding of whoever made the database, and a login takes it as it is.
	if _, err := conn.Exec(ctx, `set client_encoding = SQL_ASCII`); err != nil {
		return err
	}
	rows, _ := conn.Query(ctx, `select oid, datname::text from pg_database order by 2`)
	databases, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
		OID  uint32
		Name string
	}])
	if err != nil {
		return err
	}
	all := slices.SortedFunc(maps.Keys(s.files), func(a, b xlog.File) int { return cmp.Compare(a.Number, b.Number) })
	for _, database := range databases {
		files := slices.DeleteFunc(slices.Clone(all), func(file xlog.File) bool { return file.Database != database.OID })
		if len(files) == 0 {
			continue
		}
		if err := s.exportDatabase(ctx, server, database.Name, files, out); err != nil {
			s.gap("the database %s could not be read: %v", database.Name, err)
		}
	}
	return nil
}

func (s *survey) exportDatabase(ctx context.Context, server *private.Server, database string, files []xlog.File, out *lines) error {
	conn, err := server.Connect(ctx, database)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if !utf8.ValidString(database) {
		if err := conn.QueryRow(ctx, `select current_database()::text`).Scan(&database); err != nil {
			return err
		}
	}
	for _, file := range files {
		r := s.files[file]
		r.database = database
		var isDerived, isCatalog bool
		switch err := conn.QueryRow(ctx, whatFile, file.Tablespace, file.Number).Scan(&r.table, &r.former, &isDerived, &isCatalog); {
		case errors.Is(err, pgx.ErrNoRows):
		case err != nil:
			return err
		case isDerived:
			r.kind = derived
		case isCatalog:
			r.kind = catalog
		default:
			r.kind = table
		}
	}
	for _, file := range files {
		if r := s.files[file]; r.kind == table && !r.former {
			if err := s.exportTable(ctx, conn, r, out); err != nil {
				s.gap("the rows of %s in %s could not all be saved: %v", r.table, database, err)
			}
		}
	}
	return nil
}

// exportTable reads only the blocks that were written to. It takes values as
// text, since a cast to JSON could run a user's function as the superuser.
func (s *survey) exportTable(ctx context.Context, conn *pgx.Conn, r *relation, out *lines) error {
	var from, to []string
	xids, blocks := r.xids, slices.Sorted(maps.Keys(r.blocks))
	for at, block := range blocks {
		if at == 0 || blocks[at-1] != block-1 {
			from, to = append(from, fmt.Sprintf("(%d,0)", block)), append(to, "")
		}
		to[len(to)-1] = fmt.Sprintf("(%d,65535)", block)
	}
	if r.whole {
		// A rewrite brings along the rows of transactions that wrote to the former file.
		from, to, xids = []string{"(0,0)"}, []string{"(4294967295,0)"}, nil
		for xid := range s.owners {
			xids = append(xids, uint32(xid))
		}
	}
	var key []string
	if err := conn.QueryRow(ctx, `select array(select attname::text from pg_constraint
		join pg_attribute on attrelid = conrelid and attnum = any (conkey)
		where conrelid = $1::text::regclass and contype = 'p' order by attnum)`, r.table).Scan(&key); err != nil {
		return err
	}
	rows, _ := conn.Query(ctx, `
		select found.* from unnest($1::text[]::tid[], $2::text[]::tid[]) as span (low, high), lateral (
			select t.xmin, t.ctid, t.* from only `+r.table+` t
				where t.ctid >= span.low and t.ctid <= span.high and t.xmin = any ($3::xid[]) offset 0
		) as found`, pgx.QueryResultFormats{pgx.TextFormatCode}, from, to, xids)
	defer rows.Close()
	for rows.Next() {
		values := rows.RawValues()
		xid, err := strconv.ParseUint(string(values[0]), 10, 32)
		if err != nil {
			return err
		}
		owner := s.owners[xlog.XID(xid)]
		var place pgtype.TID
		if err := place.Scan(string(values[1])); err != nil {
			return err
		}
		row := api.LostRow{
			XID: uint32(owner.XID), Committed: owner.Time, Database: r.database, Table: r.table,
			Operation: r.operation(place.BlockNumber, int(place.OffsetNumber)), Key: key, Row: map[string]*string{},
		}
		for at, field := range rows.FieldDescriptions()[2:] {
			if row.Row[field.Name] = nil; values[at+2] != nil {
				row.Row[field.Name] = new(string(values[at+2]))
			}
		}
		if err := out.write(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// origins says, by line number, how the lost transactions made the rows of one block.
type origins struct{ inserted, updated big.Int }

// noteOrigins follows a row from version to version. One that was inserted and then updated is still new to the primary.
func (r *relation) noteOrigins(change xlog.Change, lines xlog.Lines) {
	block := r.blocks[change.Block]
	if block == nil {
		return
	}
	var inserted uint
	if change.Updated == 0 || r.operation(lines.OldBlock, lines.Old) == api.RowInserted {
		inserted = 1
	}
	for _, line := range lines.New {
		block.inserted.SetBit(&block.inserted, line, inserted)
		block.updated.SetBit(&block.updated, line, 1-inserted)
	}
}

// operation is unknown for a row that a rewrite of its table has moved.
func (r *relation) operation(block uint32, line int) api.RowOperation {
	switch found := r.blocks[block]; {
	case found != nil && found.inserted.Bit(line) == 1:
		return api.RowInserted
	case found != nil && found.updated.Bit(line) == 1:
		return api.RowUpdated
	}
	return api.RowUnknown
}
