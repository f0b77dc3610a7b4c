package drills

import (
	"errors"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

func TestAHeldWriteIsAPauseAndNoError(t *testing.T) {
	at := func(n float64) time.Time { return time.Unix(0, 0).Add(seconds(n).Std()) }
	seen := newTally(at(0))
	write := func(from, to float64, err error) {
		seen.sent = at(from)
		seen.answered(at(to), err)
		if seen.add(at(to), err); err == nil {
			seen.acknowledged[int64(from)] = at(to)
		}
	}
	write(0, 1, nil)
	write(1, 1.25, nil)
	write(2, 2.3125, nil)
	if m := seen.measured(at(3)); m.RTO != 0 || m.Pause != 0 {
		t.Errorf("a login and a distant client's usual writes are measured as %+v", m)
	}
	if notThroughYet(seen.measured(at(3)), time.Second/2) == nil {
		t.Error("a write from before the move shows that the client is served")
	}

	seen.sent = at(3)
	held := seen.measured(at(6))
	if held.Held != seconds(3) || held.RTO != seconds(3) || notThroughYet(held, time.Hour) == nil {
		t.Errorf("a write that is still held is measured as %+v", held)
	}
	for rto, aborts := range map[float64]bool{2: true, 4: false} {
		spec := model.Drill{BurnRate: 10, Expect: model.Hypothesis{Objectives: model.Objectives{RTO: seconds(rto)}}}
		if why := Burning(spec, 0.001, held); (why != "") != aborts {
			t.Errorf("held for 3 s of %v: %q", rto, why)
		}
	}

	write(3, 7, nil)
	write(8, 8.25, nil)
	m := seen.measured(at(9))
	if m.Pause != seconds(4) || m.RTO != seconds(4) || m.Down != 0 || m.Held != 0 || notThroughYet(m, 2*time.Second) != nil {
		t.Errorf("a pause that has ended is measured as %+v", m)
	}
	if _, err := Judge(model.Hypothesis{Objectives: model.Objectives{RTO: seconds(3)}}, m); err == nil {
		t.Error("a pause beyond the RTO passes")
	}

	write(9, 15, errors.New("no primary"))
	write(15, 15.25, nil)
	if m := seen.measured(at(16)); m.Pause != seconds(4) || m.RTO != seconds(7) || m.Down != seconds(7) {
		t.Errorf("a wait that ended in an error is measured as %+v", m)
	}
}
