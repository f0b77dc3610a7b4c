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

// Injector holds at most one fault.
type Injector struct {
	dir nodedir.Dir
	own Switch
	log *slog.Logger

	mu   sync.Mutex
	last api.FaultOrder
	// until is when the fault ends, and zero for one from before a restart.
	until time.Time
}

// NewInjector returns the injector of a member.
func NewInjector(dir nodedir.Dir, own Switch, log *slog.Logger) *Injector {
	i := &Injector{dir: dir, own: own, log: log}
	var found bool
	var err error
	if i.last, found, err = durable.Load[api.FaultOrder](i.file(), format); err != nil {
		log.Error("cannot tell whether a drill has left a fault", "error", err)
	}
	i.last.End = i.last.End || !found
	return i
}

func (i *Injector) file() string { return filepath.Join(i.dir.StateDir(), "fault.json") }

// Run ends each fault at its deadline, one from before a restart at once, and any as ctx ends.
func (i *Injector) Run(ctx context.Context) {
	for pause := time.Duration(0); ; {
		stopping := !watch.Sleep(ctx, pause, nil)
		i.mu.Lock()
		if pause = 100 * time.Millisecond; stopping || !time.Now().Before(i.until) {
			if err := i.end(context.WithoutCancel(ctx)); err != nil {
				i.log.Error("cannot end a drill's fault", "service", i.last.Service, "run", i.last.Run, "error", err)
				pause = 5 * time.Second
			}
		}
		if i.mu.Unlock(); stopping {
			return
		}
	}
}

// Order starts or ends a run's fault. One that has ended never starts again.
func (i *Injector) Order(ctx context.Context, order api.FaultOrder) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	ctx = context.WithoutCancel(ctx)
	switch same := order.Run == i.last.Run && order.Started.Equal(i.last.Started); {
	case same && order.End:
		return i.end(ctx)
	case same:
		return nil
	case !i.last.End:
		return model.Errorf(model.CodeConflict, "%s still has the fault of run %d", i.dir.Identity.Name, i.last.Run)
	}
	// It is on disk first, so that a crash cannot leave it on for good.
	if err := durable.Save(i.file(), format, order); err != nil {
		return err
	}
	if i.last, i.until = order, time.Now().Add(order.Fault.Duration.Std()); order.End {
		return nil
	}
	i.log.Warn("a drill injects a fault",
		"service", order.Service, "run", order.Run, "fault", order.Fault.Kind, "for", order.Fault.Duration)
	if err := i.turn(ctx, true); err != nil {
		return model.Errorf(model.CodeConflict, "%v", errors.Join(err, i.end(ctx)))
	}
	return nil
}

func (i *Injector) end(ctx context.Context) error {
	if i.last.End {
		return nil
	}
	if err := i.turn(ctx, false); err != nil {
		return err
	}
	i.last.End = true
	i.log.Info("a drill's fault has ended", "service", i.last.Service, "run", i.last.Run)
	return durable.Save(i.file(), format, i.last)
}

func (i *Injector) turn(ctx context.Context, on bool) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch fault := i.last.Fault; fault.Kind {
	case model.FaultLatency, model.FaultCut:
		return turnToxic(ctx, fault, on)
	case model.FaultCommand:
		verb := map[bool]string{true: "start", false: "stop"}[on]
		_, err := hook.Ask(ctx, i.dir.HooksDir(), fault.Run, append([]string{verb}, fault.Args...), []string{
			"FAILOVERD_SERVICE=" + string(i.last.Service), fmt.Sprint("FAILOVERD_RUN=", i.last.Run),
			fmt.Sprint("FAILOVERD_SECONDS=", fault.Duration.Std().Seconds()),
		})
		return err
	default:
		return i.own(ctx, fault, on)
	}
}
