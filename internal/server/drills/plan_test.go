package drills

import (
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

func seconds(n float64) model.Duration { return model.Duration(n * float64(time.Second)) }

func TestTallyMeasuresOutagesAndLoss(t *testing.T) {
	began := time.Unix(0, 0)
	at := func(n float64) time.Time { return began.Add(seconds(n).Std()) }
	seen, refused := newTally(began), errors.New("refused")
	for write, attempt := range []struct {
		at  float64
		err error
	}{{1, nil}, {2, nil}, {3, nil}, {4, refused}, {7, refused}, {8, nil}, {9, refused}, {10, nil}} {
		if seen.add(at(attempt.at), attempt.err); attempt.err == nil {
			seen.acknowledged[int64(write)] = at(attempt.at)
		}
	}
	seen.lose([]int64{0, 3, 5, 7})
	want := model.Measured{
		Observed: seconds(10), Down: seconds(7), RTO: seconds(5), RPO: seconds(1) + model.Duration(pace), Writes: 5, Lost: 2,
		Outages: []model.Span{{Start: seconds(3), Length: seconds(5), Failed: true}, {Start: seconds(8), Length: seconds(2), Failed: true}},
	}
	if got := seen.measured(at(10)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if seen.add(at(11), refused); seen.measured(at(30)).RTO != seconds(20) {
		t.Errorf("an outage that goes on is measured as %+v", seen.measured(at(30)))
	}
}

func TestOnlyErrorsBeyondTheExpectedOutageBurnTheBudget(t *testing.T) {
	spec := model.Drill{BurnRate: 10, Expect: model.Hypothesis{Objectives: model.Objectives{RTO: seconds(10)}}}
	// With 99.9% over 100 s, ten times the budget is one second.
	for down, aborts := range map[float64]bool{0: false, 10: false, 10.9: false, 11.1: true} {
		if why := Burning(spec, 0.001, model.Measured{Observed: seconds(100), Down: seconds(down)}); (why != "") != aborts {
			t.Errorf("down for %v s: %q", down, why)
		}
	}
}

func TestVerdictNamesWhatDidNotHold(t *testing.T) {
	expect := model.Hypothesis{Objectives: model.Objectives{RTO: seconds(10)}, ErrorRate: 5}
	if _, err := Judge(expect, model.Measured{Observed: seconds(200), Down: seconds(10), RTO: seconds(10)}); err != nil {
		t.Error(err)
	}
	_, err := Judge(expect, model.Measured{
		Observed: seconds(100), Down: seconds(6), RTO: seconds(6), RPO: seconds(0.05), Writes: 9, Lost: 1,
	})
	if want := "the hypothesis does not hold: RPO 50ms of 0s (1 of 9 writes lost), error rate 6.0% of 5%"; fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
