// Package fault breaks things for a drill, and mends them by a deadline whatever
// becomes of those who asked.
package fault

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/durable"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/hook"
)

const (
	format = 1
	// callTimeout bounds a fault's start, and each try at ending it.
	callTimeout = 10 * time.Second
)

// Switch turns a fault of the member's own processes on or off. It can be repeated.
type Switch func(ctx context.Context, fault model.Fault, on bool) error

// Keeper holds at most one fault.
type Keeper struct {
	dir nodedir.Dir
	own Switch
	log *slog.Logger

	mu   sync.Mutex
	last api.FaultOrder
	// until is when the fault ends, and zero for one from before a restart.
	until time.Time
}

// NewKeeper returns the keeper of a member.
func NewKeeper(dir nodedir.Dir, own Switch, log *slog.Logger) *Keeper {
	k := &Keeper{dir: dir, own: own, log: log}
	var found bool
	var err error
	if k.last, found, err = durable.Load[api.FaultOrder](k.file(), format); err != nil {
		log.Error("cannot tell whether a drill has left a fault", "error", err)
	}
	k.last.End = k.last.End || !found
	return k
}

func (k *Keeper) file() string { return filepath.Join(k.dir.StateDir(), "fault.json") }

// Run ends each fault at its deadline, one from before a restart at once, and any as ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	for pause := time.Duration(0); ; {
		stopping := !watch.Sleep(ctx, pause, nil)
		k.mu.Lock()
		if pause = 100 * time.Millisecond; stopping || !time.Now().Before(k.until) {
			if err := k.end(context.WithoutCancel(ctx)); err != nil {
				k.log.Error("cannot end a drill's fault", "service", k.last.Service, "run", k.last.Run, "error", err)
				pause = 5 * time.Second
			}
		}
		if k.mu.Unlock(); stopping {
			return
		}
	}
}

// Order starts or ends a run's fault. One that has ended never starts again.
func (k *Keeper) Order(ctx context.Context, order api.FaultOrder) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	ctx = context.WithoutCancel(ctx)
	switch same := order.Run == k.last.Run && order.Started.Equal(k.last.Started); {
	case same && order.End:
		return k.end(ctx)
	case same:
		return nil
	case !k.last.End:
		return model.Errorf(model.CodeConflict, "%s still has the fault of run %d", k.dir.Identity.Name, k.last.Run)
	}
	// It is on disk first, so that a crash cannot leave it on for good.
	if err := durable.Save(k.file(), format, order); err != nil {
		return err
	}
	if k.last, k.until = order, time.Now().Add(order.Fault.Duration.Std()); order.End {
		return nil
	}
	k.log.Warn("a drill injects a fault", "service", order.Service, "run", order.Run, "fault", order.Fault.Kind, "for", order.Fault.Duration)
	if err := k.turn(ctx, true); err != nil {
		return model.Errorf(model.CodeConflict, "%v", errors.Join(err, k.end(ctx)))
	}
	return nil
}

func (k *Keeper) end(ctx context.Context) error {
	if k.last.End {
		return nil
	}
	if err := k.turn(ctx, false); err != nil {
		return err
	}
	k.last.End = true
	k.log.Info("a drill's fault has ended", "service", k.last.Service, "run", k.last.Run)
	return durable.Save(k.file(), format, k.last)
}

func (k *Keeper) turn(ctx context.Context, on bool) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch fault := k.last.Fault; fault.Kind {
	case model.FaultLatency, model.FaultCut:
		return turnToxic(ctx, fault, on)
	case model.FaultCommand:
		verb := map[bool]string{true: "start", false: "stop"}[on]
		_, err := hook.Ask(ctx, k.dir.HooksDir(), fault.Run, append([]string{verb}, fault.Args...), []string{
			"FAILOVERD_SERVICE=" + string(k.last.Service), fmt.Sprint("FAILOVERD_RUN=", k.last.Run),
			fmt.Sprint("FAILOVERD_SECONDS=", fault.Duration.Std().Seconds()),
		})
		return err
	default:
		return k.own(ctx, fault, on)
	}
}
