// Package capacity sets how many instances of a service's application run in a
// region: through a hook or a webhook, or natively in EC2 Auto Scaling, ECS and
// Kubernetes.
package capacity

import (
	"context"
	"fmt"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
)

// Request asks for an absolute count, so that repeating it does no harm. Its
// JSON form is the webhook's body.
type Request struct {
	Service model.ServiceName `json:"service"`
	Region  model.RegionName  `json:"region"`
	Count   int               `json:"count"`
	Epoch   fencing.Epoch     `json:"epoch"`
	Run     uint64            `json:"run"`
	Step    string            `json:"step"`
}

// Scaler makes one attempt at a request. Retrying is the runbook's job.
type Scaler interface {
	Scale(ctx context.Context, request Request) error
}

// New returns the scaler of a hook or a webhook, for the server whose directory
// is nodeDir. Hooks and tokens are read at each call, so they can be replaced
// without a restart.
func New(spec model.Capacity, nodeDir string) Scaler {
	return scaler{spec, nodeDir}
}

type scaler struct {
	spec    model.Capacity
	nodeDir string
}

func (s scaler) Scale(ctx context.Context, request Request) error {
	return attempt(ctx, s.spec, request, func(ctx context.Context) error {
		switch s.spec.Driver {
		case model.DriverCommand:
			_, err := runHook(ctx, s.nodeDir, s.spec.Run, request)
			return err
		case model.DriverWebhook:
			return callWebhook(ctx, s.spec, s.nodeDir, request)
		default:
			return fmt.Errorf("unknown capacity driver %q", s.spec.Driver)
		}
	})
}

// attempt gives one try at a request its deadline, and its error a subject.
func attempt(ctx context.Context, spec model.Capacity, request Request, try func(context.Context) error) error {
	if timeout := spec.Timeout.Std(); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	err := try(ctx)
	switch {
	case err == nil:
		return nil
	case spec.Native():
		return fmt.Errorf("scale the %s to %d: %w", spec.Workloads[request.Region].In(request.Region), request.Count, err)
	}
	return fmt.Errorf("scale %s in %s to %d: %w", request.Service, request.Region, request.Count, err)
}
