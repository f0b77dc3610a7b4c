// Package logs gives every line of a daemon's log the same keys for the same things.
package logs

import (
	"context"
	"log/slog"
	"slices"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
)

// Scope is what a line concerns.
type Scope struct {
	Service model.ServiceName
	Epoch   fencing.Epoch
	model.Underway
}

// scopeKeys come in this order, before a line's own.
var scopeKeys = []string{"service", "epoch", "run", "step"}

// About returns a logger that completes each line. It asks find for the scope of the service
// that the line names, which may be none. A key that the line has is never overruled, even
// by a value of nothing; such keys are then left out.
func About(log *slog.Logger, find func(model.ServiceName) Scope) *slog.Logger {
	return slog.New(handler{log.Handler(), find})
}

type handler struct {
	slog.Handler
	find func(model.ServiceName) Scope
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.find}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.find}
}

func (h handler) Handle(ctx context.Context, line slog.Record) error {
	given := map[string]slog.Value{}
	keys := slices.Clone(scopeKeys)
	for attr := range line.Attrs {
		if given[attr.Key] = attr.Value; !slices.Contains(keys, attr.Key) {
			keys = append(keys, attr.Key)
		}
	}
	var named model.ServiceName
	if service, ok := given["service"]; ok {
		named = model.ServiceName(service.String())
	}
	scope := h.find(named)
	// The step of the service's run says nothing of another run.
	if run, ok := given["run"]; ok && run.String() != slog.AnyValue(scope.Run).String() {
		scope.Step = ""
	}
	known := map[string]slog.Value{
		"service": slog.AnyValue(scope.Service), "epoch": slog.AnyValue(scope.Epoch),
		"run": slog.AnyValue(scope.Run), "step": slog.AnyValue(scope.Step),
	}
	whole := slog.NewRecord(line.Time, line.Level, line.Message, line.PC)
	for _, key := range keys {
		value, ok := given[key]
		if !ok {
			value = known[key]
		}
		if !isNothing(key, value) {
			whole.AddAttrs(slog.Attr{Key: key, Value: value})
		}
	}
	return h.Handler.Handle(ctx, whole)
}

// isNothing also holds for epoch 0 and run 0, since both count from 1.
func isNothing(key string, value slog.Value) bool {
	text := value.String()
	return value.Any() == nil || text == "" || (text == "0" && (key == "epoch" || key == "run"))
}
