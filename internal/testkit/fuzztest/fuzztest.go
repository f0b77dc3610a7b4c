// Package fuzztest lets one property serve as a fuzz target and as a seeded test.
//
// A property draws its input from [Dice]. Under go test they roll the same seeded
// cases every time, and under go test -fuzz the fuzzer loads them.
package fuzztest

import (
	"math/rand/v2"
	"syscall"
	"testing"
	"time"
)

// Dice turn bytes into choices. Once the bytes run out, every roll is zero.
type Dice struct{ rolls []byte }

// Roll returns a number from 0 to n-1, for an n of at most 65,536.
func (d *Dice) Roll(n int) (value int) {
	for reach := 1; reach < n && len(d.rolls) > 0; reach <<= 8 {
		value, d.rolls = value<<8|int(d.rolls[0]), d.rolls[1:]
	}
	return value % n
}

// Pick returns one of the options.
func Pick[T any](d *Dice, options ...T) T { return options[d.Roll(len(options))] }

// Run checks a property on so many seeded cases, which are also where the fuzzer starts.
func Run(f *testing.F, cases int, property func(*testing.T, *Dice)) {
	random := rand.NewChaCha8([32]byte{})
	for range cases {
		rolls := make([]byte, 256)
		_, _ = random.Read(rolls)
		f.Add(rolls)
	}
	f.Fuzz(func(t *testing.T, rolls []byte) { Quickly(t, func() { property(t, &Dice{rolls}) }) })
}

// budget is far more than any input needs under the race detector. It is there to catch a cost that explodes.
const budget = 5 * time.Second

// Quickly fails a test whose work takes seconds. It counts the process's time on
// the processor, which a busy machine does not stretch, so the test must not be parallel.
func Quickly(t testing.TB, work func()) {
	t.Helper()
	before := processorTime()
	work()
	if took := processorTime() - before; took > budget {
		t.Errorf("it took %s of processor time, and the most is %s", took, budget)
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a wrong argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
