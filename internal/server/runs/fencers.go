package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/fencing/command"
	"github.com/failoverd/failoverd/fencing/ec2"
	webhookfencer "github.com/failoverd/failoverd/fencing/webhook"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
	"github.com/failoverd/failoverd/internal/provider/webhook"
)

// fencer returns one of a service's fencers, for a primary in a place.
func (x *Executor) fencer(view policy.View, spec model.Fencer, at model.Placement) (fencing.Fencer, error) {
	resource := spec.Resources[cmp.Or(string(at.Node), string(at.Region))]
	access := func(ctx context.Context) (aws.Config, error) {
		return awsconf.LoadNoRetries(ctx, view.Cluster.Topology.Regions[at.Region].AWS, x.Dir.Path)
	}
	switch {
	case spec.CallsAWS() && resource == "":
		return nil, fmt.Errorf("it has no id for %s", state.Name(at))
	case spec.Driver == model.FencerEC2:
		return ec2.Instance(access, resource), nil
	case spec.Driver == model.FencerSecurityGroup:
		return ec2.SecurityGroup(access, resource, spec.ConnectionLifetime.Std()), nil
	case spec.Driver == model.FencerCommand:
		return command.New(x.Dir.HooksDir(), spec.Run, spec.Args...), nil
	case spec.Driver == model.FencerWebhook:
		return webhookfencer.New(spec.URL, func() (string, error) {
			return webhook.Secret("the fencer's token", x.Dir.Path, spec.TokenFile, spec.TokenEnv)
		}), nil
	}
	return nil, fmt.Errorf("this server does not know the driver %q; upgrade it", spec.Driver)
}

// fenceFully gathers the lease's proof and, beside it, has every fencer confirm.
func (e runner) fenceFully(ctx context.Context) (string, error) {
	run, view := e.Look()
	fencersCtx, dismiss := context.WithCancel(ctx)
	defer dismiss()
	proved := make(chan struct{})
	var failure error
	var fencers sync.WaitGroup
	fencers.Go(func() {
		// A holder that reports is likely to surrender, and then nothing need be done to its host.
		if _, heard := view.Reports[view.Holder]; !heard || watch.Sleep(fencersCtx, fenceCall, proved) {
			failure = e.askFencers(fencersCtx)
		}
	})
	detail, err := e.executor.Fence(ctx, run.Service, run.Epoch)
	if close(proved); err != nil || len(e.Store.Get().Unconfirmed(run)) == 0 {
		dismiss()
	}
	fencers.Wait()
	switch run, view = e.Look(); {
	case err != nil:
		return "", err
	case len(view.Cluster.Unconfirmed(run)) > 0:
		return "", cmp.Or(failure, ctx.Err(), errors.New("a fencer has not confirmed"))
	case run.Intent.AssumesFenced() && view.Cluster.NeedsFencers(run, run.Planned):
		return fmt.Sprintf("%s; %s gave their word in place of any fencer", detail, run.By), nil
	}
	parts := []string{detail}
	for _, i := range slices.Sorted(maps.Keys(run.Fencing.Confirmed)) {
		parts = append(parts, run.Fencing.Confirmed[i])
	}
	return strings.Join(parts, "; "), nil
}

// askFencers makes one attempt with each that has yet to confirm, all at once.
func (e runner) askFencers(ctx context.Context) error {
	run, view := e.Look()
	failures := make([]error, len(view.Spec.Fencers))
	var calls sync.WaitGroup
	for _, i := range view.Cluster.Unconfirmed(run) {
		calls.Go(func() {
			if err := e.askFencer(ctx, run, view, i); err != nil {
				failures[i] = fmt.Errorf("%s: %w", state.FencerName(view.Spec, i), err)
			}
		})
	}
	calls.Wait()
	return errors.Join(failures...)
}

func (e runner) askFencer(ctx context.Context, run state.Run, view policy.View, i int) error {
	spec := view.Spec.Fencers[i]
	fencer, err := e.executor.fencer(view, spec, run.From)
	if err != nil {
		return err
	}
	attempt, cancel := context.WithTimeout(ctx, (spec.Timeout + spec.ConnectionLifetime).Std())
	defer cancel()
	evidence, err := fencer.Fence(attempt, fencing.Order{
		Service: string(run.Service), Region: string(run.From.Region), Node: run.From.Node, Epoch: run.Epoch, Run: uint64(run.ID),
		Announce: func(ctx context.Context, undo string) error {
			_, err := e.Store.Propose(ctx, "", commands.AnnounceFencer{Run: e.ID, Fencer: i, Undo: undo})
			return err
		},
	})
	if err == nil {
		_, err = e.Store.Propose(ctx, "", commands.ConfirmFencer{Run: e.ID, Fencer: i, Evidence: evidence})
	}
	return err
}

// CheckFencer says why this server could not use a fencer on the primary.
func (x *Executor) CheckFencer(ctx context.Context, view policy.View, i int) error {
	fencer, err := x.fencer(view, view.Spec.Fencers[i], view.Here())
	if err == nil {
		err = fencer.Check(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", state.FencerName(view.Spec, i), err)
	}
	return nil
}
