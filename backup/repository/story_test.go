package repository_test

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

const segmentBytes = 1 << 20

// hour returns a moment of a story.
func hour(n float64) time.Time {
	return time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(n * float64(time.Hour)))
}

func segment(timeline backup.Timeline, n int) string {
	return fmt.Sprintf("%08X%08X%08X", timeline, 0, n)
}

func offset(segment, within int) backup.LSN { return backup.LSN(segment*segmentBytes + within) }

// story writes the headers of an archive as docs/backup-format.md describes them.
// A segment takes an hour and ends with a commit, so until the first failover
// segment n ends at hour n.
type story struct {
	*repo
	lineage backup.Lineage
	// next is the segment being written, and hours the time gone by.
	next, hours int
	backups     []backup.Backup
}

func newStory(t *testing.T) *story {
	return &story{repo: newRepo(t, "main", newKey(t), "1"), lineage: backup.Lineage{{Timeline: 1}}, next: 1}
}

func frame(version int, text []byte) []byte {
	line := fmt.Sprintf("failoverd-backup %d %s", version, text)
	return fmt.Appendf(nil, "%s %08x\n", line, crc32.ChecksumIEEE([]byte(line)))
}

type fields map[string]any

func (s *story) note(name string, header fields) {
	header["name"], header["recipient"] = name, s.key.String()
	text, err := json.Marshal(header)
	must.Do(s.t, err)
	s.store.Now = s.now()
	s.write(name, frame(1, text))
}

func (s *story) now() time.Time { return hour(float64(s.hours)) }

func (s *story) wal(segments int) *story {
	for range segments {
		s.hours++
		s.note(walObject(segment(s.lineage.Current(), s.next)),
			fields{"segment": fields{"last_commit": s.now(), "last_record": offset(s.next, 0x9000)}})
		s.next++
	}
	return s
}

// failover promotes a standby that lacks the last segments.
func (s *story) failover(lost int) *story {
	s.next -= lost
	timeline := s.lineage.Current() + 1
	s.lineage = append(s.lineage, backup.Position{Timeline: timeline, LSN: offset(s.next, 0x10)})
	s.note(walObject(timeline.HistoryFile()), fields{"lineage": s.lineage})
	return s
}

func (s *story) timelineOf(n int) (timeline backup.Timeline) {
	for _, branch := range s.lineage {
		if branch.LSN < offset(n+1, 0) {
			timeline = branch.Timeline
		}
	}
	return timeline
}

// begin starts a backup in segment n, which is an old one on a standby that lags.
func (s *story) begin(n int) backup.Backup {
	b := backup.Backup{
		ID:    backup.ID(fmt.Sprintf("%s-aaaa%c%c", s.now().Format("20060102-150405"), 'a'+len(s.backups)/26, 'a'+len(s.backups)%26)),
		Start: backup.Position{Timeline: s.timelineOf(n), LSN: offset(n, 0x28)}, Started: s.now(),
	}
	s.backups = append(s.backups, b)
	s.note("data/"+string(b.ID)+"/started", fields{"backup": b})
	s.note(partObject(b.ID, 0), fields{})
	return b
}

// finish completes a backup in segment n, half an hour from now.
func (s *story) finish(b backup.Backup, n int) *story {
	b.Stop, b.Finished = backup.Position{Timeline: s.timelineOf(n), LSN: offset(n, 0x1000)}, s.now().Add(30*time.Minute)
	s.backups[s.index(b.ID)] = b
	s.note(partObject(b.ID, 1), fields{})
	s.note("backups/"+string(b.ID), fields{"backup": struct {
		backup.Backup
		SegmentBytes int `json:"segment_bytes"`
		Parts        int `json:"parts"`
	}{b, segmentBytes, 2}})
	s.note("data/"+string(b.ID)+"/complete", fields{})
	return s
}

// backup takes one that lies within the next segment, and writes that too.
func (s *story) backup() *story { return s.finish(s.begin(s.next), s.next).wal(1) }

func (s *story) index(id backup.ID) int {
	return slices.IndexFunc(s.backups, func(b backup.Backup) bool { return b.ID == id })
}

func (s *story) verify(i int) *story {
	must.Do(s.t, s.MarkVerified(s.t.Context(), s.backups[i].ID))
	return s
}

func (s *story) lose(timeline backup.Timeline, segments ...int) *story {
	for _, n := range segments {
		s.remove(walObject(segment(timeline, n)))
	}
	return s
}

func (s *story) losePart(i int) *story {
	s.remove(partObject(s.backups[i].ID, 1))
	return s
}

func (s *story) manifest(i int) string { return "backups/" + string(s.backups[i].ID) }

func (s *story) damage(i int) *story {
	s.flip(s.manifest(i), 30)
	return s
}

// describe gives a catalog in hours, with backups as letters in the order begun.
func (s *story) describe(catalog backup.Catalog) string {
	var words []string
	hours := func(at time.Time) float64 { return at.Round(time.Minute).Sub(hour(0)).Hours() }
	for _, b := range catalog.Backups {
		words = append(words, string(rune('A'+s.index(b.ID))))
	}
	for _, w := range catalog.Windows {
		words = append(words, fmt.Sprintf("window %g-%g", hours(w.From), hours(w.To)))
	}
	for _, gap := range catalog.Gaps {
		words = append(words, fmt.Sprintf("gap %s-%s after %g", short(gap.First), short(gap.Last), hours(gap.After)))
	}
	return strings.Join(words, " ")
}

// short spells a segment as timeline:number, and leaves other names alone.
func short(file string) string {
	var timeline, log, n int
	if _, err := fmt.Sscanf(file, "%08X%08X%08X", &timeline, &log, &n); err != nil {
		return file
	}
	return fmt.Sprintf("%d:%d", timeline, n)
}

func shortAll(files []string) string {
	var words []string
	for _, file := range files {
		words = append(words, short(path.Base(file)))
	}
	return strings.Join(words, " ")
}
