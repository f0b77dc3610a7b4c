package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

const clonePrefix = "failoverd-clone-"

// ErrNotReady marks a clone that failed before it cost the primary anything.
var ErrNotReady = errors.New("the primary cannot be copied yet")

// Clone copies a primary into the empty directory, through the node's slot. It calls begins once the primary is ready for that.
func (i Instance) Clone(ctx context.Context, from Upstream, begins func()) error {
	tablespaces, err := from.tablespaces(ctx)
	if err != nil {
		return fmt.Errorf("%w: %s", ErrNotReady, pgsession.Brief(err))
	}
	begins()
	// Under the node's own name the copy could confirm commits, and then be thrown away.
	args := []string{"-d", from.Conninfo() + pgsession.Program("failoverd clone"), "--slot", from.Slot(),
		"--wal-method=stream", "--checkpoint=fast", "--no-manifest", "--no-password"}
	var outside []string
	if dir := i.NewHome(LogEntry, from.WALDir); dir != "" {
		args, outside = append(args, "--waldir", dir), append(outside, dir)
	}
	escape := strings.NewReplacer("=", `\=`).Replace
	for _, space := range tablespaces {
		entry := TablespaceEntry + space.OID
		wished := cmp.Or(from.Tablespaces[space.OID], i.formerHomes()[entry])
		// One that lies beside the primary's data directory, for want of a better place, goes beside this node's.
		if wished == "" && !strings.Contains(space.Dir, tablespaceMark+space.OID) {
			wished = space.Dir
		}
		dir := i.NewHome(entry, wished)
		args, outside = append(args, "--tablespace-mapping", escape(space.Dir)+"="+escape(dir)), append(outside, dir)
	}
	return i.build(func(dir string) error {
		_, err := pgbin.Run(ctx, i.BinDir, "pg_basebackup", append(args, "-D", dir)...)
		if err != nil {
			// Each was empty, and every further try would leave another copy.
			for _, dir := range outside {
				_ = os.RemoveAll(dir) // A mount point is only emptied.
			}
		}
		return err
	})
}

// vacant returns dir if it holds nothing, else a new name inside it: what is
// there may belong to a data directory that was set aside.
func vacant(dir string) string {
	if strings.HasPrefix(filepath.Base(dir), clonePrefix) {
		dir = filepath.Dir(dir)
	}
	if entries, err := os.ReadDir(dir); errors.Is(err, fs.ErrNotExist) || (err == nil && len(entries) == 0) {
		return dir
	}
	return filepath.Join(dir, clonePrefix+strings.ToLower(rand.Text()[:8]))
}

type tablespace struct{ OID, Dir string }

func (u Upstream) tablespaces(ctx context.Context) ([]tablespace, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	// As a sender it takes no client's connection, and only the simple protocol.
	conn, err := pgsession.OpenHome(ctx, pgsession.Target{
		Conninfo: u.Conninfo(), Name: "failoverd clone", Settings: map[string]string{"replication": "database"},
	})
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	results, err := conn.PgConn().Exec(ctx, `select oid, dir from pg_tablespace, pg_tablespace_location(oid) as dir where dir like '/%';
		select from pg_replication_slots where not active and slot_name = '`+u.Slot()+`'`).ReadAll()
	if err != nil {
		return nil, err
	} else if results[1].CommandTag.RowsAffected() == 0 {
		return nil, fmt.Errorf("its slot %s is not there, or is in use", u.Slot())
	}
	var found []tablespace
	for _, row := range results[0].Rows {
		found = append(found, tablespace{string(row[0]), string(row[1])})
	}
	return found, nil
}
