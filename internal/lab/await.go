package lab

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const pollInterval = 50 * time.Millisecond

// Await calls check until it succeeds. If that takes too long, the error gives
// check's last reason.
func Await(ctx context.Context, timeout time.Duration, what string, check func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var reason error
	for {
		err := check(limited)
		if err == nil {
			return nil
		}
		if reason == nil || limited.Err() == nil {
			reason = err
		}
		if _, final := errors.AsType[permanentError](err); final {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		select {
		case <-time.After(pollInterval):
		case <-limited.Done():
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return fmt.Errorf("waited %s for %s: %w", timeout, what, reason)
		}
	}
}

// permanentError is an error that more waiting cannot mend.
type permanentError struct{ error }

// Unless returns an error with the reason unless ok is true.
func Unless(ok bool, reason string) error {
	if ok {
		return nil
	}
	return errors.New(reason)
}
