package repository

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"time"

	"github.com/failoverd/failoverd/backup"
)

const (
	settingsFormat = 1
	// settingsSlack allows for the clocks of two hosts, and for a backup from a standby that lags.
	settingsSlack = 24 * time.Hour
)

type settingsRecord struct {
	Format int             `json:"format"`
	Value  backup.Settings `json:"value"`
}

func (a *Archive) settingsFolder() string { return "settings/" + a.prefix }

// RecordSettings notes what a node runs with, unless that is its last record. It must come before the WAL that
// was written with them: a backup knows only the settings of its own time, and replay may need later ones.
func (a *Archive) RecordSettings(ctx context.Context, node string, settings backup.Settings) error {
	if err := a.Claim(ctx); err != nil {
		return err
	}
	content, err := json.Marshal(settingsRecord{settingsFormat, settings})
	if err != nil {
		return err
	}
	return a.repo.PutDocument(ctx, a.settingsFolder()+url.PathEscape(node), content)
}

// settingsSince returns what any node has run with since a time. With an error, it returns those that it could read.
func (a *Archive) settingsSince(ctx context.Context, since time.Time) (all []backup.Settings, err error) {
	documents := a.repo.documents()
	objects, err := documents.list(ctx, a.settingsFolder())
	if err != nil {
		return nil, err
	}
	nodes := map[string]bool{}
	for _, o := range objects {
		nodes[path.Dir(o.Key)] = true
	}
	var flaws error
	for _, subject := range slices.Sorted(maps.Keys(nodes)) {
		for _, version := range versionsIn(objects, subject) {
			settings, err := documents.readSettings(ctx, version.name)
			if definite(err) {
				flaws = errors.Join(flaws, err)
				continue
			} else if err != nil {
				return all, err
			}
			if all = append(all, settings); version.written.Before(since.Add(-settingsSlack)) {
				break
			}
		}
	}
	return all, flaws
}

func (a *Archive) readSettings(ctx context.Context, name string) (backup.Settings, error) {
	content, err := a.readDocument(ctx, name)
	if err != nil {
		return nil, err
	}
	var record settingsRecord
	if err := json.Unmarshal(content, &record); record.Format > settingsFormat {
		return nil, a.about(name, fmt.Errorf("it has format %d, which a later release wrote; upgrade this program", record.Format))
	} else if err != nil {
		return nil, a.about(name, fmt.Errorf("%w: %w", backup.ErrDamaged, err))
	}
	return record.Value, nil
}

// settingsSince asks the archives until one has a whole record. A restore can go on without: most need none of it.
func (m *mirrors) settingsSince(ctx context.Context, since time.Time) (all []backup.Settings) {
	var flaw error
	err := m.try(ctx, func(ctx context.Context, a *Archive) error {
		found, err := a.settingsSince(ctx, since)
		if all = append(all, found...); err != nil {
			flaw = err
		} else if len(found) == 0 {
			return backup.ErrNotFound
		}
		return err
	})
	if err != nil && flaw != nil {
		m.addDetour(fmt.Sprintf("the restore does without a record of the settings that came after its backup: %v", flaw))
	}
	return all
}
