// Package pgbackrest takes and restores backups with a stanza that pgBackRest has already.
package pgbackrest

import (
	"context"
	"errors"

	"github.com/failoverd/failoverd/backup"
)

// Repository is what stands for a repository's name in summaries and outcomes.
const Repository = "pgbackrest"

// Stanza names a stanza, and the file that configures it.
type Stanza struct{ Name, ConfigFile string }

// Source returns the stanza's backups of one database.
func (s Stanza) Source(backup.SystemID) backup.Source { return nil }

// Take runs a backup.
func (s Stanza) Take(context.Context, backup.Database, backup.TakeOptions) (backup.Backup, error) {
	return backup.Backup{}, errors.ErrUnsupported
}
