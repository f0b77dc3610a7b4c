package fault

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
)

func TestFaultEndsByItselfAndNeverStartsTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := nodedir.Dir{Path: t.TempDir()}
		var turns []bool
		injector := func() *Injector {
			return NewInjector(dir, func(_ context.Context, _ model.Fault, on bool) error { turns = append(turns, on); return nil },
				slog.New(slog.DiscardHandler))
		}
		order := func(i *Injector, run model.RunID) error {
			return i.Order(t.Context(), api.FaultOrder{Run: run, Fault: model.Fault{Kind: model.FaultFreeze, Duration: model.Duration(time.Minute)}})
		}
		after := func(i *Injector, length time.Duration, want string) {
			t.Helper()
			ctx, cancel := context.WithCancel(t.Context())
			var running sync.WaitGroup
			running.Go(func() { i.Run(ctx) })
			time.Sleep(length)
			i.mu.Lock()
			if got := fmt.Sprint(turns); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			i.mu.Unlock()
			cancel()
			running.Wait()
		}
		if err := os.Mkdir(dir.StateDir(), 0o700); err != nil {
			t.Fatal(err)
		}
		i := injector()
		if err := errors.Join(order(i, 1), order(i, 1)); err != nil || order(i, 2) == nil {
			t.Fatalf("got %v, or a second fault beside the first", err)
		}
		after(i, time.Minute+time.Second, "[true false]")
		if err := errors.Join(order(i, 1), order(injector(), 1), order(i, 2)); err != nil {
			t.Fatal(err)
		}
		// The member crashes with the fault on.
		after(injector(), time.Second, "[true false true false]")
	})
}
