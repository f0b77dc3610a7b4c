package logs

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
)

func TestLinesAreCompletedAndHaveNoEmptyOrRepeatedKey(t *testing.T) {
	var noError error
	for _, test := range []struct {
		args []any
		want string
	}{
		{nil, ""},
		{[]any{"service", model.ServiceName(""), "epoch", 0, "run", model.RunID(0), "error", noError, "detail", ""}, ""},
		{[]any{"error", errors.New("no"), "service", "orders"}, "service=orders epoch=2 run=7 step=promote error=no"},
		{[]any{"service", "idle", "attempt", 0}, "service=idle epoch=1 attempt=0"},
		{[]any{"service", "orders", "epoch", 1, "step", "scale"}, "service=orders epoch=1 run=7 step=scale"},
		{[]any{"service", "orders", "run", model.RunID(7)}, "service=orders epoch=2 run=7 step=promote"},
		{[]any{"service", "orders", "run", model.RunID(6)}, "service=orders epoch=2 run=6"},
		{[]any{"service", "orders", "run", model.RunID(0)}, "service=orders epoch=2"},
		{[]any{"of", "a", "of", "b"}, "of=b"},
	} {
		var out strings.Builder
		About(slog.New(slog.NewTextHandler(&out, nil)), func(service model.ServiceName) Scope {
			return map[model.ServiceName]Scope{"orders": {"orders", 2, model.Underway{Run: 7, Step: "promote"}},
				"idle": {Service: "idle", Epoch: 1}}[service]
		}).With("server", "s1").Info("hello", test.args...)
		if _, got, _ := strings.Cut(out.String(), "msg=hello server=s1"); strings.TrimSpace(got) != test.want {
			t.Errorf("%v: got %q, want %q", test.args, got, test.want)
		}
	}
}
