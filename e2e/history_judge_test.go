//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/ledger"
	"github.com/failoverd/failoverd/internal/lab/tickets"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// rewind is a restore in place or a rebuild: at one moment, the database went back to an earlier one.
type rewind struct{ to, at time.Time }

func (r rewind) spans(moment time.Time) bool { return moment.After(r.to) && moment.Before(r.at) }

// differences holds rows to what the client knows of a moment. A write that was under way then may be there or not.
func (h *history) differences(rows ledger.Rows, moment time.Time) (missing, extra int) {
	for _, write := range h.book.Entries() {
		surely, possibly := write.Err == nil && write.Answered.Before(moment), write.Sent.Before(moment)
		for _, r := range h.rewinds {
			if r.at.Before(moment) && write.Answered.After(r.to) && write.Sent.Before(r.at) {
				surely, possibly = false, possibly && (!r.spans(write.Sent) || !r.spans(write.Answered))
			}
		}
		if surely && !rows[write.ID] {
			missing++
		} else if !possibly && rows[write.ID] {
			extra++
		}
	}
	return missing, extra
}

// requireRows also lets a moment that a rewind has dropped give the one that the rewind went back to.
func (h *history) requireRows(what string, rows ledger.Rows, moment time.Time) {
	h.t.Helper()
	missing, extra := h.differences(rows, moment)
	if missing+extra > 0 && !slices.ContainsFunc(h.rewinds, func(r rewind) bool {
		missing, extra := h.differences(rows, r.to)
		return r.spans(moment) && missing+extra == 0
	}) {
		h.t.Errorf("%s at %s: of its %d rows %d should not be there, and %d are missing; the rewinds are %v",
			what, moment.UTC().Format(time.StampMicro), len(rows), extra, missing, h.rewinds)
	}
}

// requirePrimary stops the client, and holds the live database to its ledger.
func (h *history) requirePrimary() {
	h.stop()
	rows, err := h.Rows(h.t.Context(), h.primary())
	must.Do(h.t, err)
	h.requireRows("the primary", rows, time.Now())
}

// windows asks the repository and no cluster. One that cannot be listed calls nothing restorable.
func (h *history) windows(name model.RepositoryName) []backup.Window {
	var listed struct{ Repositories []api.Listing }
	r := h.drctl("backup", "list", "orders", "--from", h.RepositoryDir(name), "--json")
	if err := json.Unmarshal([]byte(r.stdout), &listed); err != nil || len(listed.Repositories) == 0 {
		return nil
	}
	return slices.DeleteFunc(listed.Repositories[0].Windows, func(w backup.Window) bool { return w.To.Before(h.began) })
}

// momentIn favours the two ends of a window, where the mistakes are.
func (h *history) momentIn(window backup.Window) time.Time {
	if window.From.Before(h.began) {
		window.From = h.began.Truncate(time.Microsecond)
	}
	share := min(1, max(0, 1.4*h.random.Float64()-0.2))
	return window.From.Add(time.Duration(share * float64(window.To.Sub(window.From))).Truncate(time.Microsecond)).UTC()
}

// requireWindows restores so many moments of each repository, with nothing but the key. It returns the newest that is listed.
func (h *history) requireWindows(desk string, moments int) (newest time.Time) {
	h.t.Helper()
	for _, name := range lab.Repositories {
		windows := h.windows(name)
		if len(windows) == 0 {
			equal(h.t, "the repository with nothing to restore", name, h.victim)
			continue
		}
		if end := windows[len(windows)-1].To; end.After(newest) {
			newest = end
		}
		for range moments {
			moment := h.momentIn(windows[h.random.IntN(len(windows))])
			rows := h.restoredRows("--from", h.RepositoryDir(name), "--key", filepath.Join(desk, "backup.key"),
				"--to-time", moment.Format(time.RFC3339Nano))
			h.requireRows("a restore from "+string(name), rows, moment)
		}
	}
	return newest
}

func (h *history) restoredRows(flags ...string) ledger.Rows {
	h.t.Helper()
	var restored struct {
		Start   string `json:"start_command"`
		Connect string `json:"connect_command"`
		Stop    string `json:"stop_command"`
	}
	dir := filepath.Join(h.ScratchDir(), "copy")
	r := h.drctl(append([]string{"restore", "orders", "--into", dir, "--json", "--bin-dir", h.Postgres}, flags...)...).expect(exitDone)
	must.Do(h.t, json.Unmarshal([]byte(r.stdout), &restored))
	paste := func(line string) string { return h.runOutside("sh", "-c", "cd / && "+line).expect(exitDone).stdout }
	paste(restored.Start)
	defer func() {
		paste(restored.Stop + " -m immediate")
		must.Do(h.t, os.RemoveAll(dir))
	}()
	rows, query := ledger.Rows{}, fmt.Sprintf(" -d %q -XAt -c 'table tickets.ledger'", cmp.Or(h.Database, tickets.Database))
	for text := range strings.FieldsSeq(paste(restored.Connect + query)) {
		id, err := strconv.ParseInt(text, 10, 64)
		must.Do(h.t, err)
		rows[ledger.ID(id)] = true
	}
	return rows
}
