package ledger

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

func TestJudge(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(second), 0) }
	commit := func(id ID, node model.MemberName, sent, answered int) Entry {
		return Entry{ID: id, Node: node, Sent: at(sent), Answered: at(answered)}
	}
	failure := Entry{ID: 9, Node: "db1", Sent: at(10), Answered: at(20), Err: errors.New("closed")}
	first := commit(1, "db1", 1, 2)

	for name, test := range map[string]struct {
		entries Entries
		want    string
	}{
		"a clean failover": {
			Entries{first, commit(2, "db2", 14, 15), failure}, "db1 to db2: outage 5s, 0 lost, overlap 0s"},
		"an acknowledged commit is gone": {
			Entries{first, commit(3, "db1", 11, 12), commit(2, "db2", 14, 15)}, "db1 to db2: outage 5s, 1 lost, overlap 0s"},
		"the old primary answers after the new one was asked": {
			Entries{first, commit(3, "db1", 11, 15), commit(2, "db2", 14, 16)}, "db1 to db2: outage 6s, 1 lost, overlap 1s"},
		"no failover": {
			Entries{first, failure}, "no node but db1 acknowledged a commit"},
		"the writer began too late": {
			Entries{commit(2, "db2", 14, 15)}, "no commit was acknowledged before the fault"},
		"two promotions": {
			Entries{first, commit(2, "db2", 14, 15), commit(3, "db3", 16, 17)}, "a third node acknowledged commits, besides db1 and db2"},
	} {
		v, err := test.entries.Judge(at(10), Rows{1: true, 2: true})
		got := fmt.Sprintf("%s to %s: outage %s, %d lost, overlap %s", v.From, v.To, v.Outage, len(v.Lost), v.Overlap)
		if err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestOverlapAndResoldSeatsAcrossManyMoves(t *testing.T) {
	sale := func(seat Seat, node model.MemberName, sent, answered int64) Entry {
		return Entry{Seat: seat, Node: node, Sent: time.Unix(sent, 0), Answered: time.Unix(answered, 0)}
	}
	unanswered := sale(2, "db1", 2, 9)
	unanswered.Err = errors.New("closed")
	for name, test := range map[string]struct {
		entries Entries
		overlap time.Duration
		resold  int
	}{
		"there and back": {Entries{sale(1, "db1", 1, 2), sale(2, "db2", 3, 4), sale(3, "db1", 5, 6), unanswered}, 0, 0},
		"a lost sale":    {Entries{sale(1, "db1", 1, 2), sale(1, "db2", 3, 4)}, 0, 1},
		"a late second writer": {Entries{sale(1, "db1", 1, 2), sale(2, "db2", 3, 4), sale(3, "db1", 6, 7), sale(3, "db2", 5, 8)},
			2 * time.Second, 1},
	} {
		if overlap, resold := test.entries.Overlap(), len(test.entries.Resold()); overlap != test.overlap || resold != test.resold {
			t.Errorf("%s: an overlap of %s and %d resold, want %s and %d", name, overlap, resold, test.overlap, test.resold)
		}
	}
}
