// Package capacity sets how many instances of a service's application run in a
// region, through whatever the operator has configured to do that.
package capacity

import (
	"context"
	"fmt"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/config"
)

// Request asks for an absolute count, so that repeating it does no harm. Its
// JSON form is the webhook's body.
type Request struct {
	Service config.ServiceName `json:"service"`
	Region  config.RegionName  `json:"region"`
	Count   int                `json:"count"`
	Epoch   fencing.Epoch      `json:"epoch"`
	Run     uint64             `json:"run"`
	Step    string             `json:"step"`
}

// Scaler makes one attempt at a request. Retrying is the runbook's job.
type Scaler interface {
	Scale(ctx context.Context, request Request) error
}

// New returns the scaler that spec describes, for the server whose directory
// is nodeDir. Hooks and tokens are read at each call, so they can be replaced
// without a restart.
func New(spec config.Capacity, nodeDir string) Scaler {
	return scaler{spec: spec, nodeDir: nodeDir}
}

type scaler struct {
	spec    config.Capacity
	nodeDir string
}

func (s scaler) Scale(ctx context.Context, request Request) error {
	if timeout := s.spec.Timeout.Std(); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	var err error
	switch s.spec.Driver {
	case config.DriverCommand:
		_, err = runHook(ctx, s.nodeDir, s.spec.Run, request)
	case config.DriverWebhook:
		err = callWebhook(ctx, s.spec, s.nodeDir, request)
	default:
		err = fmt.Errorf("unknown capacity driver %q", s.spec.Driver)
	}
	if err != nil {
		return fmt.Errorf("scale %s in %s to %d: %w", request.Service, request.Region, request.Count, err)
	}
	return nil
}
