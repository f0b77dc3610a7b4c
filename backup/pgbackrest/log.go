package pgbackrest

import (
	"context"
	"io"

	"github.com/failoverd/failoverd/backup"
)

// Log is the WAL that a stanza had when it was listed.
type Log struct{ archive *archive }

// Log lists a database's WAL around one file, since a failover cannot wait for a listing of it all.
func (s Stanza) Log(ctx context.Context, id backup.SystemID, file string) (Log, error) {
	stanza, err := s.info(ctx)
	if err != nil {
		return Log{}, err
	}
	listed, err := s.list(ctx, stanza, id, file)
	return Log{listed}, err
}

// HasWAL reports whether a segment or history file was listed.
func (l Log) HasWAL(_ context.Context, name string) (bool, error) { return l.archive.has(name), nil }

// FetchWAL writes the first copy of a file that is whole.
func (l Log) FetchWAL(ctx context.Context, name string, w io.Writer) error {
	data, err := l.archive.fetch(ctx, name)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}
