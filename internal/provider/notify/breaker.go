package notify

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	// After tripAfter failures in a row, a channel is left alone for openFor.
	tripAfter = 3
	openFor   = 10 * time.Second
)

// Breaker spares a channel that keeps failing.
type Breaker struct {
	circuit *gobreaker.CircuitBreaker[struct{}]
	failure atomic.Pointer[error]
}

// NewBreaker returns one that is closed.
func NewBreaker() *Breaker {
	return &Breaker{circuit: gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:      openFor,
		ReadyToTrip:  func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= tripAfter },
		IsSuccessful: func(err error) bool { return err == nil || Rejected(err) },
	})}
}

// Send is [Send], unless the breaker is open.
func (b *Breaker) Send(ctx context.Context, channel model.Channel, nodeDir string, notice model.Notice) error {
	_, err := b.circuit.Execute(func() (struct{}, error) {
		err := Send(ctx, channel, nodeDir, notice)
		b.failure.Store(&err)
		return struct{}{}, err
	})
	return err
}

// State waits for no delivery.
func (b *Breaker) State() model.BreakerState { return model.BreakerState(b.circuit.State().String()) }

// Trouble is the last failure, while the breaker is not closed.
func (b *Breaker) Trouble() error {
	if failure := b.failure.Load(); failure != nil && b.circuit.State() != gobreaker.StateClosed {
		return *failure
	}
	return nil
}
