package archiver

import (
	"context"
	"errors"
	"time"
)

// audit has the primary check, once it has caught up, that the repository can
// be restored to the present.
func (s *stream) audit(ctx context.Context, node Node) error {
	backedUp := node.Archiving.BackedUp[s.name]
	known := s.AsOf.Equal(backedUp)
	laterWAL := s.awaited != 0 && s.next > s.awaited
	if !node.Primary || backedUp.IsZero() || (known && !laterWAL && time.Since(s.audited) < auditEvery) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	catalog, err := s.archive.Catalog(ctx, s.lineage)
	if err != nil {
		return err
	}
	s.audited, s.AsOf, s.Broken, s.awaited = time.Now(), backedUp, "", 0
	switch err := Whole(catalog); {
	case err != nil && !errors.Is(err, errNoWindow):
		s.Broken = err.Error()
	case catalog.Backups[len(catalog.Backups)-1].Start.LSN < s.clean:
		s.Broken = s.conflict
	case err != nil && !known:
		// A first backup has no window until a later commit is archived.
		s.awaited = node.End.LSN
	case err != nil:
		s.Broken = err.Error()
	}
	return nil
}
