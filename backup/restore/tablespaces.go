package restore

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/failoverd/failoverd/internal/platform/durable"
)

// Tablespace is a place outside the copy, for a tablespace that has a volume of its own.
type Tablespace struct {
	// Dir must not exist. It does not either afterwards, unless the copy has the tablespace.
	Dir string
	// Bytes is about how much of the backup goes there.
	Bytes int64
}

// bytesInside is about how much of the backup goes into the copy's own directory.
func (j *job) bytesInside() int64 {
	bytes := j.summary.Backup.Bytes
	for _, space := range j.Tablespaces {
		bytes -= space.Bytes
	}
	return max(bytes, 0)
}

func (j *job) claimTablespaces() error {
	for _, space := range j.Tablespaces {
		if err := os.MkdirAll(filepath.Dir(space.Dir), 0o700); err != nil {
			return err
		}
		if err := j.mkdir(space.Dir); err != nil {
			return err
		}
		j.made, j.room.others = append(j.made, space.Dir), append(j.room.others, space.Dir)
	}
	return nil
}

func (j *job) tablespaceDirs() map[string]string {
	dirs := map[string]string{}
	for oid, space := range j.Tablespaces {
		dirs[oid] = space.Dir
	}
	return dirs
}

// settleTablespaces makes those outside the copy durable, and removes the directories that it does not use.
func (j *job) settleTablespaces(ctx context.Context, data string) (err error) {
	for oid, space := range j.Tablespaces {
		if target, _ := os.Readlink(filepath.Join(data, "pg_tblspc", oid)); target == space.Dir {
			err = errors.Join(err, syncTree(ctx, space.Dir, 16), syncParents(space.Dir))
		} else {
			err = errors.Join(err, os.RemoveAll(space.Dir))
		}
	}
	return err
}

// syncParents reaches as far up as claimTablespaces may have made a directory.
func syncParents(dir string) error {
	parent := filepath.Dir(dir)
	_ = durable.SyncDir(filepath.Dir(parent)) // One that cannot be read was there before.
	return durable.SyncDir(parent)
}
