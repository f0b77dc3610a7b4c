// Package loss finds and saves what a stopped node has that its primary lacks:
// the log, a list of the transactions, and the rows that they left.
package loss

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/private"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// Diverged is a stopped node whose log may go on past a fork.
type Diverged struct {
	Node     model.MemberName
	Instance postgres.Instance
	// Lineage is the node's own, and Redo is where its recovery would begin.
	Lineage wal.Lineage
	Redo    wal.LSN
	Fork    wal.Position
	// Heartbeats is the file of failoverd's own table.
	Heartbeats xlog.File
	// Reached is told of each step that is done.
	Reached func(step string)
}

// Follows reports whether a node had nothing past the fork, and so needs no rewind.
func Follows(report api.Loss) bool {
	return len(report.Gaps) == 0 && report.End.Timeline == report.Fork.Timeline && report.End.LSN <= report.Fork.LSN
}

// Save writes a loss's directory, and can be repeated after a crash. Whatever it
// cannot save is among the report's gaps. It replays the node's own log, but
// writes none and removes none.
func (s Store) Save(ctx context.Context, d Diverged) (api.Loss, error) {
	dir := s.Dir(d.Fork)
	report := api.Loss{LossSummary: model.LossSummary{Node: d.Node, Fork: d.Fork, Dir: dir}}
	if err := cmp.Or(os.MkdirAll(dir, 0o700), durable.SyncDir(string(s)), durable.SyncDir(filepath.Dir(string(s)))); err != nil {
		return report, err
	}
	var found *survey
	log, err := xlog.Open(d.Instance.WALFile(""), d.Lineage)
	if err == nil {
		found, err = newSurvey(ctx, log, d.Fork.LSN, d.Redo)
	}
	if err != nil {
		found = &survey{gaps: []string{fmt.Sprintf("its log cannot be read, so nothing is counted: %v", err)}}
	}
	report.End, report.Gaps = wal.Position{Timeline: d.Lineage.Current(), LSN: found.end}, found.gaps
	rows, err := createLines(filepath.Join(dir, RowsFile))
	if err != nil {
		return report, err
	}
	if found.end != 0 && !Follows(report) {
		if r := found.files[d.Heartbeats]; r != nil {
			r.kind = derived
		}
		if err := found.saveFiles(ctx, d, &report); err != nil {
			found.gap("its log could not be copied, so its rows were not read: %v", err)
		} else if err := found.saveRows(ctx, d, dir, rows); err != nil {
			found.gap("it could not be started, so its tables have no names and its rows were not read: %v", err)
		}
	}
	if err := cmp.Or(rows.close(), ctx.Err(), found.saveTransactions(&report)); err != nil {
		return report, err
	}
	d.Reached("rows-saved")
	report.Rows, report.Gaps = rows.count, found.gaps
	return report, s.put(report)
}

// saveFiles copies the log, and other people's slots.
func (s *survey) saveFiles(ctx context.Context, d Diverged, report *api.Loss) error {
	var names []string
	for _, branch := range d.Lineage[1:] {
		if _, err := os.Stat(d.Instance.WALFile(branch.Timeline.HistoryFile())); err == nil {
			names = append(names, branch.Timeline.HistoryFile())
		}
	}
	for at := s.log.Floor(max(s.needed, s.start)); at < s.end; at += s.log.SegmentSize {
		names = append(names, s.log.Name(at))
	}
	saved := filepath.Join(report.Dir, WALDir)
	if err := os.MkdirAll(saved, 0o700); err != nil {
		return err
	}
	for _, name := range names {
		if err := Copier.Copy(ctx, d.Instance.WALFile(name), filepath.Join(saved, name)); err != nil {
			// It is all still in the data directory, which will be kept.
			return errors.Join(err, os.RemoveAll(saved))
		}
	}
	slots, err := fs.Glob(os.DirFS(d.Instance.DataDir), "pg_replslot/*/state")
	for _, state := range slots {
		if name := filepath.Base(filepath.Dir(state)); err == nil && !strings.HasPrefix(name, "failoverd_") {
			report.Slots = append(report.Slots, name)
			err = Copier.Copy(ctx, filepath.Join(d.Instance.DataDir, state), filepath.Join(report.Dir, name+".slot"))
		}
	}
	d.Reached("wal-saved")
	return err
}

func (s *survey) saveRows(ctx context.Context, d Diverged, dir string, rows *lines) error {
	dir = filepath.Join(dir, "private")
	server, err := private.Start(ctx, d.Instance, dir, d.Lineage.Current())
	if err != nil {
		return err
	}
	err = s.export(ctx, server, rows)
	d.Reached("rows-read")
	if server.Stop(); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

func (s *survey) saveTransactions(report *api.Loss) error {
	out, err := createLines(filepath.Join(report.Dir, TransactionsFile))
	if err != nil {
		return err
	}
	report.Transactions = s.unlisted
	sums := map[[2]string][]api.LostChange{}
	var unwritten error
	for _, t := range s.transactions {
		lost, counts := s.describe(t)
		if !counts {
			continue
		}
		if report.Transactions++; report.First.IsZero() {
			report.First = t.Time
		}
		report.Last, lost.Node = t.Time, report.Node
		for _, change := range lost.Changes {
			key := [2]string{change.Database, change.Table}
			sums[key] = add(sums[key], change)
		}
		unwritten = cmp.Or(unwritten, out.write(lost))
	}
	if unwritten != nil {
		s.gap("the list of transactions is cut short: %v", unwritten)
	}
	size := func(c api.LostChange) int { return c.Inserted + c.Updated + c.Deleted }
	report.Tables = slices.Concat(slices.Collect(maps.Values(sums))...)
	slices.SortFunc(report.Tables, func(a, b api.LostChange) int {
		return cmp.Or(size(b)-size(a), cmp.Compare(a.Database, b.Database), cmp.Compare(a.Table, b.Table))
	})
	return out.close()
}
