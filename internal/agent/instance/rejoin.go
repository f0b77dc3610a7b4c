package instance

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/agent/rejoin"
	"github.com/failoverd/failoverd/internal/agent/rejoin/loss"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
)

// Losses holds what a node alone had when it rejoined.
func Losses(dir nodedir.Dir) loss.Store { return loss.Store(filepath.Join(dir.Path, "lost")) }

// RejoinFile records how far a node's rejoin has come.
func RejoinFile(dir nodedir.Dir) string { return filepath.Join(dir.StateDir(), "rejoin.json") }

// Rejoiner is the node as it stands towards the holder.
func (d *Database) Rejoiner(a model.Assignment, hold string, doing func(string)) reconcile.Rejoiner {
	return rejoin.Node{
		Name: d.name(), Instance: d.Instance, ProgressFile: RejoinFile(d.Dir), Losses: Losses(d.Dir),
		Primary: d.upstream(a).Conninfo(), SystemID: a.SystemID, Lineage: a.Lineage,
		Hold: hold, Doing: doing, Reached: rejoinFailpoint,
	}
}

// Rejoining reports whether a rejoin has begun and not ended.
func (d *Database) Rejoining() bool {
	_, err := os.Stat(RejoinFile(d.Dir))
	return !errors.Is(err, fs.ErrNotExist)
}

// HalfRewound reports whether the data is no longer what the node had when it diverged.
func (d *Database) HalfRewound(a model.Assignment) bool {
	node := rejoin.Node{ProgressFile: RejoinFile(d.Dir)}
	if a.Restored {
		// A restored copy has taken its place.
		return node.Done() != nil
	}
	return node.Touched()
}
