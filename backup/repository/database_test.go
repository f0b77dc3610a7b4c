package repository_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/basebackup"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func init() { basebackup.FollowEvery = 50 * time.Millisecond }

// database is a real server and a key for its backups.
type database struct {
	*pgtest.Server
	t      *testing.T
	key    seal.Key
	system backup.SystemID
}

func adopt(t *testing.T, server *pgtest.Server) *database {
	system := pgtest.Value[int64](server, "SELECT system_identifier FROM pg_control_system()")
	return &database{server, t, newKey(t), backup.SystemID(strconv.FormatUint(uint64(system), 10))}
}

func (d *database) repo(name string) *repo { return newRepo(d.t, name, d.key, d.system) }

func (d *database) source() backup.Database { return backup.Database{Node: "db1", Connect: d.Connect} }

func take(t *testing.T, db backup.Database, r *repo, options backup.TakeOptions) backup.Backup {
	t.Helper()
	outcomes, err := basebackup.Take(t.Context(), db, []*repository.Archive{r.Archive}, options)
	must.Do(t, err)
	return outcomes[0].Backup
}

// archive ends a primary's segment and pushes all of its WAL.
func archive(server *pgtest.Server, r *repo) {
	r.t.Helper()
	for _, path := range server.SwitchWAL() {
		must.Do(r.t, r.PushWAL(r.t.Context(), path))
	}
}

// boot recovers a copy with just the WAL that the plan lists.
func boot(t *testing.T, plan backup.Plan, options ...string) *pgtest.Server {
	t.Helper()
	home := pgtest.TempDir(t)
	server := pgtest.At(t, filepath.Join(home, "data"))
	uid, gid := pgtest.Owner()
	var extracted atomic.Int64
	must.Do(t, plan.Extract(t.Context(), server.DataDir, backup.ExtractOptions{
		Owner: &backup.Owner{UID: uid, GID: gid}, Progress: func(bytes int64) { extracted.Add(bytes) },
	}))
	must.Equal(t, "bytes extracted", extracted.Load(), plan.Summary().Backup.Bytes)
	for _, name := range plan.Summary().WAL {
		var content bytes.Buffer
		must.Do(t, plan.FetchWAL(t.Context(), name, &content))
		must.Do(t, os.WriteFile(filepath.Join(home, name), content.Bytes(), 0o644))
	}
	must.Do(t, os.WriteFile(filepath.Join(server.DataDir, "recovery.signal"), nil, 0o644))
	server.Configure(append(options, "recovery_target_action = promote", "restore_command = 'cp "+home+"/%f %p'",
		fmt.Sprintf("recovery_target_timeline = %d", plan.Summary().Timeline))...)
	server.Start()
	server.Await("SELECT NOT pg_is_in_recovery()")
	return server
}

func count(server *pgtest.Server, table string) int {
	return pgtest.Value[int](server, "SELECT count(*) FROM "+table)
}

// noise fills a table with rows of 1 kB that do not compress much.
func noise(table string, rows int) string {
	return fmt.Sprintf(`CREATE TABLE %s AS SELECT i, (SELECT string_agg(sha512((i * 16 + j)::text::bytea), '')
			FROM generate_series(0, 15) j) AS data
		FROM generate_series(1, %d) i`, table, rows)
}
