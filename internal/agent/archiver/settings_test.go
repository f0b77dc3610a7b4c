package archiver

import (
	"os"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestPgBackRestIsAskedOnlyWhenAnAnnotationMayBeMissing(t *testing.T) {
	node, now := Node{Instance: postgres.Instance{DataDir: t.TempDir()}}, time.Now()
	must.Do(t, os.Mkdir(node.WALFile(""), 0o700))
	must.Do(t, os.WriteFile(node.WALFile("000000010000000000000002"), nil, 0o600))
	settings := backup.Settings{"max_connections": "100"}
	last := annotation{settings, now.Add(-time.Minute)}
	must.Equal(t, "with no change", last.outdated(settings, lastBackupEnd(node), now), false)
	must.Equal(t, "at first", annotation{}.outdated(settings, lastBackupEnd(node), now), true)
	must.Equal(t, "with other settings", last.outdated(backup.Settings{"max_connections": "200"}, lastBackupEnd(node), now), true)
	must.Equal(t, "after an hour", last.outdated(settings, lastBackupEnd(node), now.Add(time.Hour)), true)
	must.Do(t, os.WriteFile(node.WALFile("000000010000000000000002.00000028.backup"), nil, 0o600))
	must.Equal(t, "after a backup", last.outdated(settings, lastBackupEnd(node), now), true)
}
