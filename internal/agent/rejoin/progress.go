package rejoin

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const progressFormat = 1

// stage is saved before the work that it names, so that it says after a crash
// what the data directory may be.
type stage string

const (
	// rewinding data is of no use, since pg_rewind cannot go on where it stopped.
	rewinding stage = "rewinding"
	// mending data is rewound, and lacks the node's own files.
	mending stage = "mending"
	// rewound data can follow one timeline, and is whole once it has.
	rewound stage = "rewound"
	// leaving data is on its way to a kept directory.
	leaving stage = "leaving"
	// cloning leaves the directory empty, or with a copy that has the primary's configuration.
	cloning stage = "cloning"
)

// progress is a rejoin that has touched the data and is not over. Its JSON is a stored format.
type progress struct {
	Stage    stage              `json:"stage"`
	Loss     *model.LossSummary `json:"loss,omitempty"`
	Timeline wal.Timeline       `json:"timeline,omitempty"`
	// Left names the kept directory.
	Left time.Time `json:"left,omitzero"`
	// Origin is what is known of it.
	Origin model.KeptOrigin `json:"origin,omitzero"`
	// Files is the directory that has the node's own configuration.
	Files string `json:"files,omitempty"`
}

func (n Node) progress() (progress, error) {
	saved, _, err := durable.Load[progress](n.ProgressFile, progressFormat)
	return saved, err
}

func (n Node) enter(next stage, p *progress) error {
	p.Stage = next
	if err := durable.Save(n.ProgressFile, progressFormat, *p); err != nil {
		return err
	}
	n.reached(string(next))
	return nil
}

func (n Node) reached(step string) {
	if n.Reached != nil {
		n.Reached(step)
	}
}

// Touched reports whether the data is neither what the node had nor yet a standby's.
func (n Node) Touched() bool {
	p, err := n.progress()
	return err != nil || (p.Stage != "" && p.Stage != cloning)
}

// Done ends a rejoin. The node streams on the primary's timeline, or has other data.
func (n Node) Done() error {
	if err := os.Remove(n.ProgressFile); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(durable.SyncDir(filepath.Dir(n.ProgressFile)), os.RemoveAll(n.stash()))
}

// stash has the node's own configuration during a clone, so that the kept directory can make room for that.
func (n Node) stash() string { return n.ProgressFile + ".files" }

// Needs says why a kept directory must stay until the rejoin is further.
func (n Node) Needs(kept string) error {
	p, err := n.progress()
	if err == nil && (p.Files == kept || p.Stage == leaving && kept == n.Instance.KeptDir(p.Left)) {
		return fmt.Errorf("%s is needed until the node has been cloned again", kept)
	}
	return err
}
