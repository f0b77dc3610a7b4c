package wal

import (
	"slices"
	"strings"
	"testing"
)

func TestLSNUsesPostgreSQLsSpelling(t *testing.T) {
	for text, want := range map[string]LSN{"0/0": 0, "0/3000060": 0x3000060, "1A/B": 0x1A0000000B, "FFFFFFFF/FFFFFFFF": 1<<64 - 1} {
		if got, err := ParseLSN(text); err != nil || got != want || got.String() != text {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "12", "0/", "/1", "0/1/2", "0/1x", "-1/0", "100000000/0"} {
		if got, err := ParseLSN(text); err == nil {
			t.Errorf("%q is read as %s", text, got)
		}
	}
}

func TestPositionsAreOrderedByTimelineFirst(t *testing.T) {
	got := []Position{{2, 5}, {1, 900}, {2, 1}}
	slices.SortFunc(got, Position.Compare)
	if !slices.Equal(got, []Position{{1, 900}, {2, 1}, {2, 5}}) {
		t.Errorf("got %v", got)
	}
}

func TestHistoryGivesWhereEachTimelineBegan(t *testing.T) {
	got, err := ParseHistory(10, "# comment\n1\t0/100\tno recovery target specified\n\n3\t0/200\treason\n")
	if err != nil || !slices.Equal(got, Lineage{{1, 0}, {3, 0x100}, {10, 0x200}}) || got.Current() != 10 {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := ParseHistory(10, "1\tnonsense\n"); err == nil || !strings.HasPrefix(err.Error(), "0000000A.history is damaged: ") {
		t.Errorf("got %v", err)
	}
}

func TestLineageContainsNothingPastAFork(t *testing.T) {
	lineage := Lineage{{1, 0}, {3, 100}, {4, 0}}
	for position, want := range map[Position]bool{{1, 100}: true, {1, 101}: false, {2, 50}: false, {3, 999}: true,
		{4, 999}: true, {5, 0}: false, {}: false} {
		if got := lineage.Contains(position); got != want {
			t.Errorf("%s: got %t", position, got)
		}
	}
}

func TestBranchDropsLaterTimelinesFromACopy(t *testing.T) {
	lineage := Lineage{{1, 0}, {2, 100}, {3, 200}}
	if got := lineage.Branch(2, 7); !slices.Equal(got, Lineage{{1, 0}, {2, 100}, {7, 0}}) || lineage.Current() != 3 {
		t.Errorf("got %v from %v", got, lineage)
	}
}

func TestSegmentInWhichATimelineBeginsIsThatTimelines(t *testing.T) {
	const size = 16 << 20
	lineage := Lineage{{Timeline: 1}, {Timeline: 3, LSN: 5*size + 100}}
	for at, want := range map[LSN]string{
		4 * size: "000000010000000000000004", 5 * size: "000000030000000000000005", 257 * size: "000000030000000100000001",
	} {
		if got := lineage.Segment(at, size); got != want {
			t.Errorf("%s is in %s, want %s", at, got, want)
		}
	}
}

func TestATimelineEndsAtTheEarliestForkAfterIt(t *testing.T) {
	// Timeline 4 was restored to a moment before timeline 3 began.
	lineage := Lineage{{1, 0}, {2, 100}, {3, 300}, {4, 200}}
	for timeline, want := range map[Timeline]LSN{1: 100, 2: 200, 3: 200, 4: 0, 5: 0} {
		if got, ended := lineage.End(timeline); got != want || ended != (want != 0) {
			t.Errorf("timeline %d: got %s, %t", timeline, got, ended)
		}
	}
}
