// Package capacity sets how many instances of a service's application run in a
// region: through a hook or a webhook, or natively in EC2 Auto Scaling, ECS and
// Kubernetes.
package capacity

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/provider/hook"
	"github.com/failoverd/failoverd/internal/provider/webhook"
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

func runHook(ctx context.Context, nodeDir, name string, request Request) (string, error) {
	service, region, count := string(request.Service), string(request.Region), strconv.Itoa(request.Count)
	return hook.Ask(ctx, filepath.Join(nodeDir, "hooks"), name, []string{service, region, count}, []string{
		"FAILOVERD_SERVICE=" + service,
		"FAILOVERD_REGION=" + region,
		"FAILOVERD_COUNT=" + count,
		"FAILOVERD_EPOCH=" + strconv.FormatUint(uint64(request.Epoch), 10),
		"FAILOVERD_RUN=" + strconv.FormatUint(request.Run, 10),
		"FAILOVERD_STEP=" + request.Step,
	})
}

// Headroom asks spec's hook for the most that a region could run.
func Headroom(ctx context.Context, spec model.Capacity, nodeDir string, request Request) (int, error) {
	said, err := runHook(ctx, nodeDir, spec.Headroom, request)
	if err != nil {
		return 0, err
	}
	most, err := strconv.Atoi(said)
	if err != nil {
		return 0, fmt.Errorf("the hook %s printed %q; expected a whole number", spec.Headroom, said)
	}
	return most, nil
}

func callWebhook(ctx context.Context, spec model.Capacity, nodeDir string, request Request) error {
	token, err := webhook.Secret("the webhook's token", nodeDir, spec.TokenFile, spec.TokenEnv)
	if err != nil {
		return err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return webhook.Call(ctx, webhook.Request{
		URL: spec.URL, Body: body, Token: token,
		Key: fmt.Sprintf("%s/%d/%d/%s/%s/%d", request.Service, request.Epoch, request.Run, request.Step, request.Region, request.Count),
	})
}
