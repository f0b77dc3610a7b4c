package basebackup

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/backup/internal/datadir"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/backup/seal"
)

// rangeBytes is how much of a file one worker takes at a time.
const rangeBytes = 16 << 20

type fileRange struct {
	datadir.Entry
	offset int64
}

// copyFiles walks and packs at the same time, so that no list of files is kept.
func (t *backupInProgress) copyFiles(ctx context.Context) error {
	if t.options.Progress != nil {
		err := t.session.layout.Walk(func(entry datadir.Entry) error {
			t.total += entry.Size
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	ranges := make(chan fileRange, 64)
	group.Go(func() error {
		defer close(ranges)
		return t.session.layout.Walk(func(entry datadir.Entry) error {
			for offset := int64(0); offset == 0 || offset < entry.Size; offset += rangeBytes {
				select {
				case ranges <- fileRange{entry, offset}:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			return nil
		})
	})
	var workers sync.WaitGroup
	for range seal.WorkerCount(t.options.Workers) {
		workers.Add(1)
		group.Go(func() error {
			defer workers.Done()
			return t.pack(ctx, ranges)
		})
	}
	copied := make(chan struct{})
	group.Go(func() error { return t.followWAL(ctx, copied) })
	workers.Wait()
	close(copied)
	return group.Wait()
}

func (t *backupInProgress) pack(ctx context.Context, ranges <-chan fileRange) error {
	p := t.newPacker()
	for r := range ranges {
		var err error
		switch {
		case ctx.Err() != nil:
			err = ctx.Err()
		case r.Dir:
			err = p.AddBytes(r.Name+"/", nil)
		default:
			err = t.addFile(p, r)
		}
		if err != nil {
			return err
		}
	}
	return p.Flush()
}

func (t *backupInProgress) newPacker() *seal.Packer {
	return &seal.Packer{Key: t.key, Emit: t.sendPart, Copied: t.count}
}

func (t *backupInProgress) count(bytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.manifest.Bytes += bytes
	if t.options.Progress != nil {
		t.options.Progress(t.manifest.Bytes, max(t.total, t.manifest.Bytes))
	}
}

func (t *backupInProgress) sendPart(part seal.Sealed) error {
	t.mu.Lock()
	name := repository.PartName(t.manifest.ID, t.manifest.Parts)
	data, err := part.Named(name)
	t.manifest.Parts++
	t.manifest.StoredBytes += int64(len(data))
	t.mu.Unlock()
	if err != nil {
		return err
	}
	return t.uploads.send(name, data)
}

// addFile packs a range of a file. The file may have shrunk or vanished: replay
// then repeats whatever did that.
func (t *backupInProgress) addFile(p *seal.Packer, r fileRange) error {
	file, err := os.Open(filepath.Join(t.session.layout.DataDir, r.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	return p.Add(r.Name, t.session.pages.checked(r.Name, file), r.offset, min(rangeBytes, r.Size-r.offset))
}
