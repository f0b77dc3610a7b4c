package render

import (
	"strings"
	"testing"
	"time"
)

func drive(columns int) string {
	var out strings.Builder
	bar, start := Bar{out: &out, columns: columns}, time.Now()
	bar.update(start, "fetch", 0, 2e9)
	bar.update(start.Add(time.Millisecond), "fetch", 1e6, 2e9)
	bar.update(start.Add(5*time.Second), "fetch", 5e8, 2e9)
	bar.update(start.Add(6*time.Second), "start", 0, 0)
	bar.Close()
	return out.String()
}

func TestBarEstimatesAndFitsWhereItIsShown(t *testing.T) {
	for columns, want := range map[int]string{
		0:  "  fetch    0% of 2.0 GB\n  fetch   25% of 2.0 GB, 100.0 MB/s, about 15s left\n  start\n",
		80: "|  fetch  [                    ]   0% of 2.0 GB|  fetch  [#####               ]  25% of 2.0 GB, 100.0 MB/s, about 15s left|  start|",
		13: "|  fetch  [  |  fetch  [##|  start|",
	} {
		if got := strings.ReplaceAll(drive(columns), "\r\x1b[K", "|"); got != want {
			t.Errorf("%d columns:\ngot  %q\nwant %q", columns, got, want)
		}
	}
}
