package pgbackrest

import (
	"bytes"
	"compress/bzip2"
	"context"
	"crypto/sha1"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// maxSegment is the largest segment that PostgreSQL can have.
const maxSegment = 1 << 30

// archive is the WAL of one database, in all of a stanza's repositories. It is
// read with repo-get, since archive-get needs a data directory to exist already
// and does not check what it fetched.
type archive struct {
	stanza Stanza
	// files lists the copies of each segment and history file.
	files map[string][]object
	// bytes is the room that one copy of each takes.
	bytes int64
}

type object struct {
	database databaseRef
	path     string
}

// A segment's object has the SHA-1 of its content in its name.
var walObject = regexp.MustCompile(`(?:^|/)(?:([0-9A-F]{8}\.history)|([0-9A-F]{24})-([0-9a-f]{40})(\.[a-z0-9]+)?)$`)

// list fails only if no repository answers. Given a file, it lists only the folder for that.
func (s Stanza) list(ctx context.Context, stanza info, id backup.SystemID, file string) (*archive, error) {
	a := &archive{stanza: s, files: map[string][]object{}}
	var folder string
	var options []string
	if file == "" {
		options = []string{"--recurse"}
	} else if wal.IsSegment(file) {
		folder = file[:16]
	}
	var errs []error
	for _, part := range stanza.Archive {
		if system, _ := stanza.system(part.Database); system == id {
			errs = append(errs, a.add(ctx, part.Database, path.Join("archive", s.Name, part.ID, folder), options))
		}
	}
	if len(a.files) == 0 {
		return a, errors.Join(errs...)
	}
	return a, ctx.Err()
}

func (a *archive) add(ctx context.Context, database databaseRef, dir string, options []string) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	options = append([]string{database.option(), "--output=json", dir}, options...)
	return a.stanza.query(ctx, "repo-ls", options...).run(ctx, func(output io.Reader) error {
		// The listing is one object with a key for each file, and is read a key at a time.
		listing := json.NewDecoder(output)
		if _, err := listing.Token(); err != nil {
			return err
		}
		for listing.More() {
			var file struct{ Size int64 }
			key, err := listing.Token()
			if err = errors.Join(err, listing.Decode(&file)); err != nil {
				return err
			}
			relative, _ := key.(string)
			if parts := walObject.FindStringSubmatch(relative); parts != nil {
				name := parts[1] + parts[2]
				if a.files[name] = append(a.files[name], object{database, path.Join(dir, relative)}); len(a.files[name]) == 1 {
					a.bytes += file.Size
				}
			}
		}
		return nil
	})
}

func (a *archive) has(name string) bool { return len(a.files[name]) > 0 }

// fetch returns the first copy that is whole.
func (a *archive) fetch(ctx context.Context, name string) ([]byte, error) {
	if !a.has(name) {
		return nil, fmt.Errorf("%s in the stanza %s: %w", name, a.stanza.Name, backup.ErrNotFound)
	}
	var errs []error
	for _, o := range a.files[name] {
		data, err := a.read(ctx, o)
		if err == nil {
			return data, nil
		}
		errs = append(errs, fmt.Errorf("%s in repo%d of the stanza %s: %w", name, o.database.Repo, a.stanza.Name, err))
	}
	return nil, errors.Join(errs...)
}

func (a *archive) read(ctx context.Context, o object) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	parts := walObject.FindStringSubmatch(o.path)
	checksum, extension := parts[3], parts[4]
	var content bytes.Buffer
	err := a.stanza.query(ctx, "repo-get", o.database.option(), o.path).run(ctx, func(stored io.Reader) error {
		return decompress(&content, stored, extension)
	})
	if err != nil {
		return nil, err
	}
	if sum := sha1.Sum(content.Bytes()); checksum != "" && hex.EncodeToString(sum[:]) != checksum {
		return nil, fmt.Errorf("%w: its checksum is %x, not %s", backup.ErrDamaged, sum, checksum)
	}
	return content.Bytes(), nil
}

func decompress(w io.Writer, r io.Reader, extension string) (err error) {
	switch extension {
	case "":
	case ".gz":
		r, err = gzip.NewReader(r)
	case ".bz2":
		r = bzip2.NewReader(r)
	case ".lz4":
		r = lz4.NewReader(r)
	case ".zst":
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
		defer decoder.Close()
		r = decoder
	default:
		return fmt.Errorf("its compression, %s, is not known", extension)
	}
	if err == nil {
		_, err = io.Copy(w, io.LimitReader(r, maxSegment))
	}
	if err != nil {
		return fmt.Errorf("%w: %w", backup.ErrDamaged, err)
	}
	return nil
}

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
