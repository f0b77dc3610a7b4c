// Package command fences by running an executable.
package command

import (
	"cmp"
	"context"
	"fmt"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/provider/hook"
)

// New returns a fencer that runs dir/name with no shell. The executable must exit
// with 0 only once it has seen that the primary can take no more writes.
func New(dir, name string, args ...string) fencing.Fencer { return fencer{dir, name, args} }

type fencer struct {
	dir, name string
	args      []string
}

func (f fencer) Check(context.Context) error { return hook.Check(f.dir, f.name) }

func (f fencer) Fence(ctx context.Context, order fencing.Order) (string, error) {
	if err := f.Check(ctx); err != nil {
		return "", err
	}
	undo := fmt.Sprintf("undo what the hook %s did to %s", f.name, cmp.Or(string(order.Node), order.Region))
	if err := order.Announce(ctx, undo); err != nil {
		return "", err
	}
	said, err := hook.Ask(ctx, f.dir, f.name, f.args, []string{
		"FAILOVERD_SERVICE=" + order.Service,
		"FAILOVERD_FROM_REGION=" + order.Region,
		"FAILOVERD_FROM_NODE=" + string(order.Node),
		fmt.Sprint("FAILOVERD_FENCED_EPOCH=", order.Epoch),
		fmt.Sprint("FAILOVERD_RUN=", order.Run),
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("the hook %s confirms: %s", f.name, cmp.Or(said, "exit status 0")), nil
}
