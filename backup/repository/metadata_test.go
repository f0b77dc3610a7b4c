package repository_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/testkit/fuzztest"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestHeaderPastALimitIsDamage(t *testing.T) {
	for want, header := range map[string]fields{
		"no header within the limit of 1 MiB": {"padding": strings.Repeat("x", 1<<20)},
		"the limit is 65 MiB":                 {"bytes": 65<<20 + 1},
		"64 pieces, and the limit is 63":      {"segment": fields{"pieces": slices.Repeat([]string{strings.Repeat("0", 32)}, 64)}},
		"by something other than a digest":    {"segment": fields{"pieces": []string{"/../../x"}}},
		"its lineage has timeline 1 after 2":  {"lineage": backup.Lineage{{Timeline: 2}, {Timeline: 1}, {Timeline: 2}}},
	} {
		s := newStory(t).backup().failover(0).wal(1)
		s.note("wal/00000002.history", header)
		_, err := s.plan(backup.Target{})
		must.FailAs(t, err, backup.ErrDamaged, want)
	}
}

// header is an object's, as docs/backup-format.md has it.
type header struct {
	Name      string `json:"name"`
	Recipient string `json:"recipient"`
	Bytes     int64  `json:"bytes"`
	Segment   struct {
		LastCommit time.Time  `json:"last_commit"`
		LastRecord backup.LSN `json:"last_record"`
		Pieces     []string   `json:"pieces"`
	} `json:"segment"`
	Lineage backup.Lineage `json:"lineage"`
	Backup  struct {
		backup.Backup
		SegmentBytes int64 `json:"segment_bytes"`
		Parts        int   `json:"parts"`
	} `json:"backup"`
}

// Objects that an archive could hold, at the ends of what their names can say.
var strays = []string{
	"wal/00000000.history", "wal/FFFFFFFF.history", "wal/00000001FFFFFFFF/00000001FFFFFFFF00000FFF",
	"wal/00000002FFFFFFFF/00000002FFFFFFFFFFFFFFFF",
	"wal/0000000000000000/000000000000000000000000", "wal/0000000100000000/000000010000000000000000", "wal/x",
	"backups/expired-FFFFFFFFFFFFFFFF",
	"backups/expired-", "backups/.verified", "backups/20200101-000000-aaaaaa", "data/20200101-000000-zzzzzz/started",
}

// spoil rewrites a header, with a checksum that is right, or adds an object.
func (s *story) spoil(d *fuzztest.Dice) {
	manifests, history := s.names("backups/2"), s.names("wal/00000002.")
	name := fuzztest.Pick(d, fuzztest.Pick(d, manifests, manifests, history, s.names("wal/"), s.names("data/"))...)
	_, text, _ := bytes.Cut(s.read(name), []byte(" 1 "))
	var h header
	must.Do(s.t, json.NewDecoder(bytes.NewReader(text)).Decode(&h))
	if d.Roll(4) == 0 {
		name = fuzztest.Pick(d, strays...)
		h.Name = name
	}
	words := []string{"", "..", string(s.backups[0].ID), strings.Repeat("0", 32)}
	switch {
	case strings.HasPrefix(name, "backups/"):
		h.Backup = fuzztest.Spoil(d, h.Backup, words)
	case strings.HasSuffix(name, ".history"):
		h.Lineage = fuzztest.Spoil(d, h.Lineage, words)
	default:
		h = fuzztest.Spoil(d, h, words)
	}
	text, err := json.Marshal(h)
	must.Do(s.t, err)
	s.t.Logf("%s: %s", name, text)
	s.write(name, frame(1, text))
}

func FuzzMetadata(f *testing.F) {
	fuzztest.Run(f, 40, func(t *testing.T, d *fuzztest.Dice) {
		s := newStory(t).backup().wal(1).backup().failover(1).wal(1).backup().wal(1)
		for range 1 + d.Roll(3) {
			s.spoil(d)
		}
		named := func(err error) bool {
			if err != nil && !errors.Is(err, backup.ErrDamaged) && !errors.Is(err, backup.ErrUnreachable) && !errors.Is(err, backup.ErrWrongKey) {
				t.Fatalf("the error names no cause: %v", err)
			}
			return err != nil
		}
		lineage := fuzztest.Pick(d, nil, s.lineage)
		if catalog, err := s.Catalog(t.Context(), lineage); !named(err) {
			// An agent sends it to a server, and drctl prints it.
			_, err := json.Marshal(catalog)
			must.Do(t, err)
		}
		for _, target := range []backup.Target{{}, {Time: hour(2.5)}, {LSN: offset(4, 0)}} {
			target.Lineage = lineage
			if plan, err := s.plan(target); !named(err) {
				s.checkPlan(plan)
			}
		}
		if _, err := s.Expire(t.Context(), lineage, 2*time.Hour, s.now()); err != nil && !strings.Contains(err.Error(), "nothing was removed") {
			named(err)
		}
	})
}

// checkPlan requires a backup of a size that can be, and WAL that is there.
func (s *story) checkPlan(plan backup.Plan) {
	summary := plan.Summary()
	if b := summary.Backup; b.Bytes < 0 || b.Start.Compare(b.Stop) >= 0 {
		s.t.Errorf("the plan starts from %+v", b)
	}
	for _, file := range summary.WAL {
		if err := plan.FetchWAL(s.t.Context(), file, io.Discard); errors.Is(err, backup.ErrNotFound) {
			s.t.Errorf("the plan needs %s: %v", file, err)
		}
	}
}
