package rejoin

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/agent/rejoin/loss"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const labelFile = "backup_label"

// rewind runs pg_rewind on a node whose loss is saved.
func (n Node) rewind(ctx context.Context, p progress) (Outcome, error) {
	n.Doing("rewinding to " + p.Loss.Fork.String())
	p.Timeline, p.Files = n.Lineage.Current(), filepath.Join(n.Losses.Dir(p.Loss.Fork), "files")
	source, failure := n.source(ctx)
	if failure == nil {
		failure = n.saveOwnFiles(ctx, p.Files)
	}
	if failure == nil {
		if err := n.enter(rewinding, &p); err != nil {
			return Outcome{Loss: p.Loss}, err
		}
		var output string
		// The latch stays: the private start has ended cleanly, so pg_rewind need start nothing.
		output, failure = pgbin.Run(ctx, n.Instance.BinDir, "pg_rewind", "--target-pgdata", n.Instance.DataDir,
			"--source-server", source, "--no-ensure-shutdown", "--progress")
		// It says how much it will copy before it changes anything.
		touched := strings.Contains(output, "need to copy")
		if exit, ok := errors.AsType[*exec.ExitError](failure); ok && !exit.Exited() {
			touched = true
		}
		if failure == nil && touched {
			n.reached("rewind-ended")
			err := n.enter(mending, &p)
			if err == nil {
				err = n.repairRewound(ctx, &p)
			}
			return Outcome{Loss: p.Loss, Follows: err == nil}, err
		}
		if failure = cmp.Or(failure, errors.New("pg_rewind saw nothing to rewind")); !touched {
			if p.Stage = ""; n.Done() != nil {
				p.Stage = rewinding
			}
		}
	}
	if p.Stage == "" {
		if err := os.RemoveAll(p.Files); err != nil {
			return Outcome{Loss: p.Loss}, err
		}
		p.Files = ""
	}
	if _, waiting := n.mayBegin(ctx); waiting != "" {
		return Outcome{Loss: p.Loss, Waiting: waiting}, ctx.Err()
	}
	return n.leave(p, failure.Error())
}

// saveOwnFiles copies what belongs to the node, which pg_rewind would replace or remove.
func (n Node) saveOwnFiles(ctx context.Context, to string) error {
	entries, err := os.ReadDir(n.Instance.DataDir)
	if err != nil {
		return err
	}
	inside, err := n.Instance.LinkedEntries()
	if err := cmp.Or(err, os.RemoveAll(to), os.Mkdir(to, 0o700), durable.SyncDir(filepath.Dir(to))); err != nil {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains(postgres.DatabaseEntries, name) && !slices.Contains(inside, name) {
			if err := loss.Copier.Copy(ctx, n.Instance.Path(name), filepath.Join(to, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// repairRewound gives a rewound directory its own files back, and the log from before
// the fork, which its recovery needs and the primary may have recycled.
func (n Node) repairRewound(ctx context.Context, p *progress) error {
	if err := cmp.Or(n.Instance.SetLatch(), loss.Copier.Copy(ctx, p.Files, n.Instance.DataDir)); err != nil {
		return err
	}
	saved, err := xlog.Open(filepath.Join(n.Losses.Dir(p.Loss.Fork), loss.WALDir), n.Lineage)
	if err != nil {
		return err
	}
	for fork, at := saved.Floor(p.Loss.Fork.LSN), saved.Oldest(p.Loss.Fork.LSN); at < fork; at += saved.SegmentSize {
		if _, err := os.Stat(n.Instance.WALFile(saved.Name(at))); err == nil {
			continue
		}
		if err := loss.Copier.Copy(ctx, filepath.Join(saved.Dir, saved.Name(at)), n.Instance.WALFile(saved.Name(at))); err != nil {
			return err
		}
	}
	files := p.Files
	p.Files = ""
	if err := n.enter(rewound, p); err != nil {
		return err
	}
	return os.RemoveAll(files)
}

// stashConfiguration returns where it has put the node's configuration, or nothing if it could not.
func (n Node) stashConfiguration() string {
	to := n.stash()
	if cmp.Or(os.RemoveAll(to), os.Mkdir(to, 0o700), copyConfiguration(context.Background(), n.Instance.DataDir, to)) != nil {
		return ""
	}
	return to
}

// copyConfiguration does nothing if a person has removed the source.
func copyConfiguration(ctx context.Context, from, to string) error {
	entries, err := os.ReadDir(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if name := entry.Name(); err == nil && slices.Contains([]string{".conf", ".d", ".crt", ".key", ".pem"}, filepath.Ext(name)) {
			err = loss.Copier.Copy(ctx, filepath.Join(from, name), filepath.Join(to, name))
		}
	}
	return err
}
