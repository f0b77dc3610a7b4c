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
		keeper := func() *Keeper {
			return NewKeeper(dir, func(_ context.Context, _ model.Fault, on bool) error { turns = append(turns, on); return nil },
				slog.New(slog.DiscardHandler))
		}
		order := func(k *Keeper, run model.RunID) error {
			return k.Order(t.Context(), api.FaultOrder{Run: run, Fault: model.Fault{Kind: model.FaultFreeze, Duration: model.Duration(time.Minute)}})
		}
		after := func(k *Keeper, length time.Duration, want string) {
			t.Helper()
			ctx, cancel := context.WithCancel(t.Context())
			var running sync.WaitGroup
			running.Go(func() { k.Run(ctx) })
			time.Sleep(length)
			k.mu.Lock()
			if got := fmt.Sprint(turns); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			k.mu.Unlock()
			cancel()
			running.Wait()
		}
		if err := os.Mkdir(dir.StateDir(), 0o700); err != nil {
			t.Fatal(err)
		}
		k := keeper()
		if err := errors.Join(order(k, 1), order(k, 1)); err != nil || order(k, 2) == nil {
			t.Fatalf("got %v, or a second fault beside the first", err)
		}
		after(k, time.Minute+time.Second, "[true false]")
		if err := errors.Join(order(k, 1), order(keeper(), 1), order(k, 2)); err != nil {
			t.Fatal(err)
		}
		// The member crashes with the fault on.
		after(keeper(), time.Second, "[true false true false]")
	})
}
