package lab

import (
	"context"
	"fmt"
)

// StartProgram runs some other program as a member's own process, so that the
// lab's faults and [Lab.Down] reach it.
func (l *Lab) StartProgram(m Member, program string, args ...string) error {
	return l.launch(m, l.command(context.Background(), program, args...))
}

// RunProgram runs some other program on a member's host, to its end.
func (l *Lab) RunProgram(ctx context.Context, m Member, program string, args ...string) error {
	return l.At(m.Region, func() error {
		if output, err := l.command(ctx, program, args...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s on %s: %w: %s", program, m.Name, err, output)
		}
		return nil
	})
}
