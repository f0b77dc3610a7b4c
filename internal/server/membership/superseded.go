package membership

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

func supersededFile(dir nodedir.Dir) string { return filepath.Join(dir.StateDir(), "superseded") }

// Supersede stops for good a server that was declared off, and has come back.
func (m *Member) Supersede(by model.MemberName) {
	if err := durable.WriteFile(supersededFile(m.dir), []byte(by), 0o600); err != nil {
		m.log.Error("cannot record that this server is superseded", "error", err)
	}
	m.Stop()
}

// CheckSuperseded fails for a server that the cluster was recovered without.
func CheckSuperseded(dir nodedir.Dir) error {
	by, err := os.ReadFile(supersededFile(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot read this server's state: %w; to see why: drctl doctor --dir %s", err, dir.Path)
	}
	return fmt.Errorf("the cluster was recovered on %s without this server; to add it again, move %s away, "+
		"apply a topology that has it, and start it", by, dir.StateDir())
}
