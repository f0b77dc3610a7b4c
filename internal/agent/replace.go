package agent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/failoverd/failoverd/backup/restore"
	"github.com/failoverd/failoverd/internal/agent/kept"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
)

const replacedHistory = "a restore has replaced its history"

// takeRestored puts the copy that was restored for this epoch in place of a
// holder's data, which it keeps. Every step can be repeated after a crash.
func (s *supervisor) takeRestored(ctx context.Context, p pass) error {
	restored := s.database.RestoredDir(p.Lineage.Current())
	if _, err := os.Stat(restored); !p.Restored || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if control, err := s.database.Control(ctx); err == nil && control.Timeline == p.Lineage.Current() {
		return nil
	}
	s.mayStart = true
	if err := cmp.Or(s.stopAll(ctx, p.Assignment), restore.Release(restored)); err != nil {
		return err
	}
	copied := postgres.Instance{DataDir: restored}
	if err := cmp.Or(s.database.CarryConfiguration(ctx, copied), copied.SetLatch()); err != nil {
		return err
	}
	old, err := s.database.SetAside(time.Now())
	if err != nil {
		return err
	}
	if old != "" {
		// Without the note it is only known less well.
		_ = kept.Note(old, model.KeptOrigin{Why: replacedHistory})
	}
	s.log.Info("the restored copy replaces the data", "kept", old)
	return s.database.TakeOver(restored)
}
