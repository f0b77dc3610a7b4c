package distance

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

const ms = time.Millisecond

// call connects and has one exchange for each of the answers, which take so long.
func call(ctx context.Context, handshake time.Duration, answers ...time.Duration) {
	near, far := net.Pipe()
	defer near.Close()
	go func() {
		for _, answer := range answers {
			_, _ = far.Read(make([]byte, 1))
			time.Sleep(answer)
			_, _ = far.Write([]byte{0})
		}
	}()
	conn, _ := Timed(func(context.Context, string, string) (net.Conn, error) {
		time.Sleep(handshake)
		return near, nil
	})(ctx, "", "")
	for range answers {
		_, _ = conn.Write([]byte{0})
		_, _ = conn.Read(make([]byte, 1))
	}
}

func TestOnlyDistanceCountsAsTravel(t *testing.T) {
	for name, test := range map[string]struct {
		handshake time.Duration
		answers   []time.Duration
		want      time.Duration
	}{
		"far":               {300 * ms, []time.Duration{300 * ms, 310 * ms, 320 * ms, 300 * ms}, 1500 * ms},
		"far and busy":      {300 * ms, []time.Duration{900 * ms, 900 * ms, 900 * ms, 900 * ms}, 1500 * ms},
		"near and busy":     {ms, []time.Duration{900 * ms, 900 * ms, 900 * ms, 900 * ms}, 5 * ms},
		"a lost SYN":        {1001 * ms, []time.Duration{ms, ms, ms, ms}, 5 * ms},
		"a slow network":    {900 * ms, []time.Duration{900 * ms, 900 * ms, 900 * ms, 900 * ms}, 5 * Farthest},
		"an early answer":   {300 * ms, []time.Duration{300 * ms, 0, 300 * ms}, 1200 * ms},
		"a handshake alone": {1001 * ms, nil, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, meter := Measure(t.Context())
			if call(ctx, test.handshake, test.answers...); meter.Travel() != test.want {
				t.Errorf("%s: the travel is %s, want %s", name, meter.Travel(), test.want)
			}
		})
	}
}

func TestTimeoutLeavesTheTravelOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := WithTimeout(t.Context(), time.Second)
		defer cancel()
		call(ctx, 300*ms, 300*ms, 300*ms, 300*ms, 300*ms)
		if <-ctx.Done(); time.Since(began) != 2500*ms {
			t.Errorf("it ended after %s", time.Since(began))
		}
	})
}
