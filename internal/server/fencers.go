package server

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
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
	"github.com/failoverd/failoverd/internal/provider/webhook"
)

// fencer returns one of a service's fencers, for a primary in a place.
func (s *server) fencer(view policy.View, spec model.Fencer, at model.Placement) (fencing.Fencer, error) {
	resource := spec.Resources[cmp.Or(string(at.Node), string(at.Region))]
	access := func(ctx context.Context) (aws.Config, error) {
		return awsconf.Once(ctx, view.Cluster.Topology.Regions[at.Region].AWS, s.dir.Path)
	}
	switch {
	case spec.CallsAWS() && resource == "":
		return nil, fmt.Errorf("it has no id for %s", state.Name(at))
	case spec.Driver == model.FencerEC2:
		return ec2.Instance(access, resource), nil
	case spec.Driver == model.FencerSecurityGroup:
		return ec2.SecurityGroup(access, resource, spec.ConnectionLifetime.Std()), nil
	case spec.Driver == model.FencerCommand:
		return command.New(s.dir.HooksDir(), spec.Run, spec.Args...), nil
	case spec.Driver == model.FencerWebhook:
		return webhookfencer.New(spec.URL, func() (string, error) {
			return webhook.Secret("the fencer's token", s.dir.Path, spec.TokenFile, spec.TokenEnv)
		}), nil
	}
	return nil, fmt.Errorf("this server does not know the driver %q; upgrade it", spec.Driver)
}

// fenceFully gathers the lease's proof and, beside it, has every fencer confirm.
func (e execution) fenceFully(ctx context.Context) (string, error) {
	run, view := e.look()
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
	detail, err := e.fence(ctx, run.Service, run.Epoch)
	if close(proved); err != nil || len(e.state.Get().Unconfirmed(run)) == 0 {
		dismiss()
	}
	fencers.Wait()
	switch run, view = e.look(); {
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
func (e execution) askFencers(ctx context.Context) error {
	run, view := e.look()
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

func (e execution) askFencer(ctx context.Context, run state.Run, view policy.View, i int) error {
	spec := view.Spec.Fencers[i]
	fencer, err := e.fencer(view, spec, run.From)
	if err != nil {
		return err
	}
	attempt, cancel := context.WithTimeout(ctx, (spec.Timeout + spec.ConnectionLifetime).Std())
	defer cancel()
	evidence, err := fencer.Fence(attempt, fencing.Order{
		Service: string(run.Service), Region: string(run.From.Region), Node: run.From.Node, Epoch: run.Epoch, Run: uint64(run.ID),
		Announce: func(ctx context.Context, undo string) error {
			_, err := e.propose(ctx, "", state.AnnounceFencer{Run: e.id, Fencer: i, Undo: undo})
			return err
		},
	})
	if err == nil {
		_, err = e.propose(ctx, "", state.ConfirmFencer{Run: e.id, Fencer: i, Evidence: evidence})
	}
	return err
}

// checkFencer says why this server could not use a fencer on the primary.
func (s *server) checkFencer(ctx context.Context, view policy.View, i int) error {
	fencer, err := s.fencer(view, view.Spec.Fencers[i], view.Here())
	if err == nil {
		err = fencer.Check(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", state.FencerName(view.Spec, i), err)
	}
	return nil
}
