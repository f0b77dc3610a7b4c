package inspect

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// Unlogged names a primary's unlogged tables and sequences that hold data, as database.schema.name.
//
// It goes by the files, so it waits for no lock, sees rows that are not committed yet, and opens only
// the databases that have such a file. A table counts from its first row until TRUNCATE or VACUUM empties its file.
func Unlogged(ctx context.Context, i postgres.Instance) (names []string, err error) {
	files, err := unloggedFiles(ctx, i)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	databases, err := allDatabases(ctx, i)
	if err != nil {
		for _, oid := range slices.Sorted(maps.Keys(files)) {
			names = append(names, fmt.Sprintf("the database with the OID %d", oid))
		}
		return names, ctx.Err()
	}
	for _, database := range databases {
		if len(files[database.OID]) == 0 {
			continue
		}
		var found []string
		if !database.Open || visit(ctx, i, database, func(ctx context.Context, conn *pgx.Conn) (err error) {
			found, err = nameUnlogged(ctx, conn, files[database.OID])
			return err
		}) != nil {
			found = []string{"the database " + database.Name}
		}
		names = append(names, found...)
	}
	return names, ctx.Err()
}

// nameUnlogged leaves out a sequence that belongs to an unlogged table, and one that was never used. Asking that
// takes a lock, so only the first few are asked, and if one of them is locked they all count.
func nameUnlogged(ctx context.Context, conn *pgx.Conn, files []uint32) ([]string, error) {
	const query = `
		with found as materialized (
			select c.oid, relkind, format('%I.%I.%I', current_database(), nspname, relname) as name,
			       row_number() over (partition by relkind order by c.oid) as place
			from pg_class c join pg_namespace n on n.oid = relnamespace
			where relpersistence = 'u' and relkind in ('r', 'S') and relfilenode = any ($1) and not (relkind = 'S' and exists (
				select from pg_depend join pg_class owner on owner.oid = refobjid
				where classid = 'pg_class'::regclass and objid = c.oid and refclassid = classid
				  and deptype in ('a', 'i') and owner.relpersistence = 'u')))
		select name from found
		where case when relkind = 'S' and place <= $2 then pg_sequence_last_value(oid) is not null else true end
			order by relkind desc, name`
	const asked = 50
	if names, err := pgsession.Texts(ctx, conn, query, files, asked); err == nil {
		return names, nil
	}
	return pgsession.Texts(ctx, conn, query, files, 0)
}

// unloggedFiles lists the file numbers of unlogged sequences, and of unlogged tables that are not empty, by the database's OID.
func unloggedFiles(ctx context.Context, i postgres.Instance) (map[uint32][]uint32, error) {
	root := os.DirFS(i.DataDir)
	// The patterns are well formed, and nothing else makes Glob fail.
	inBase, _ := fs.Glob(root, "base/*")
	inTablespaces, _ := fs.Glob(root, fmt.Sprintf("pg_tblspc/*/PG_%d_*/*", i.Version()))
	if len(inBase) == 0 {
		return nil, fmt.Errorf("cannot list the databases in %s", i.Path("base"))
	}
	files := map[uint32][]uint32{}
	for _, dir := range slices.Concat(inBase, inTablespaces) {
		oid, err := strconv.ParseUint(filepath.Base(dir), 10, 32)
		if err != nil {
			continue
		}
		found, err := unloggedIn(ctx, i.Path(dir))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		} else if len(found) > 0 {
			files[uint32(oid)] = append(files[uint32(oid)], found...)
		}
	}
	return files, nil
}

func unloggedIn(ctx context.Context, path string) (files []uint32, err error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	for ctx.Err() == nil {
		names, err := dir.Readdirnames(4096)
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		for _, name := range names {
			main, unlogged := strings.CutSuffix(name, "_init")
			if !unlogged {
				continue
			}
			if number, err := strconv.ParseUint(main, 10, 32); err == nil && mayHoldData(filepath.Join(path, main)) {
				files = append(files, uint32(number))
			}
		}
	}
	return nil, ctx.Err()
}

// mayHoldData tells the kinds of relation apart by the init fork: a table's is empty, and a sequence's page ends in a magic number.
func mayHoldData(main string) bool {
	const specialAt, sequenceMagic = 16, 0x1717
	if info, err := os.Stat(main); err != nil || info.Size() == 0 {
		return err != nil && !errors.Is(err, fs.ErrNotExist)
	}
	fork, err := os.Open(main + "_init")
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer fork.Close()
	var word [4]byte
	if _, err := fork.ReadAt(word[:2], specialAt); err != nil {
		return true
	}
	_, err = fork.ReadAt(word[:], int64(binary.NativeEndian.Uint16(word[:])))
	return err == nil && binary.NativeEndian.Uint32(word[:]) == sequenceMagic
}
