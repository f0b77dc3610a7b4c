package pgbackrest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/failoverd/failoverd/backup"
)

// settingsKey begins the name of each annotation that holds settings, in format 1.
const settingsKey = "failoverd-settings-1-"

// RecordSettings annotates a database's newest backup, if there is one, with what its primary runs with. pgBackRest
// copies only files, and knows nothing of the command line or of what changes after a backup.
func (s Stanza) RecordSettings(ctx context.Context, id backup.SystemID, dataDir string, settings backup.Settings) error {
	stanza, err := s.info(ctx)
	backups := stanza.backups(id)
	if err != nil || len(backups) == 0 {
		return err
	}
	newest := backups[len(backups)-1]
	value, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	// To annotate takes the lock that a backup needs.
	key := fmt.Sprintf("%s%016x", settingsKey, xxh3.Hash(value))
	if set, err := s.set(ctx, newest); err != nil || set.Annotation[key] != "" {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	annotate := s.query(ctx, "annotate", "--set="+string(newest.ID), newest.database.option(), "--annotation="+key+"="+string(value))
	annotate.asOwnerOf(dataDir)
	return annotate.run(ctx, func(io.Reader) error { return nil })
}

// settingsSince returns the annotations of a backup and of the newest, which gets them while it is the newest.
func (t *walChain) settingsSince(ctx context.Context, base baseBackup) (all []backup.Settings, err error) {
	for _, b := range slices.Compact([]baseBackup{base, t.backups[len(t.backups)-1]}) {
		set, err := t.stanza.set(ctx, b)
		if err != nil {
			return all, err
		}
		for _, key := range slices.Sorted(maps.Keys(set.Annotation)) {
			if !strings.HasPrefix(key, settingsKey) {
				continue
			}
			var settings backup.Settings
			if err := json.Unmarshal([]byte(set.Annotation[key]), &settings); err != nil {
				return all, fmt.Errorf("the annotation %s of backup %s: %w", key, b.ID, err)
			}
			all = append(all, settings)
		}
	}
	return all, nil
}
