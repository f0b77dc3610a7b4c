package reconcile

import (
	"context"
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/agent/rejoin"
	"github.com/failoverd/failoverd/internal/core/model"
)

// rejoinHold says why the node must not begin to give up its own history for the holder's, or nothing.
func rejoinHold(p Pass) string {
	switch {
	case p.Revoked >= p.Epoch || p.Source != "":
		return fmt.Sprintf("the epoch of %s is revoked", p.Holder)
	case !p.Writing:
		return fmt.Sprintf("%s takes no writes yet", p.Holder)
	case p.Paused:
		return "the service is paused"
	}
	return ""
}

// rejoiner is the node as it stands towards the holder.
func (r *Reconciler) rejoiner(p Pass) Rejoiner {
	return r.Instance.Rejoiner(p.Assignment, rejoinHold(p), func(what string) {
		r.Log.Info("rejoining", "detail", what)
		_ = p.Is(model.PhaseRejoining, "%s", what)
		r.Publish(p)
	})
}

// rejoin looks after a diverged node.
func (r *Reconciler) rejoin(ctx context.Context, p Pass) error {
	if p.Guarded != nil {
		if err := r.Lease.StopAll(ctx, p.Assignment); err != nil {
			return err
		}
		p.Guarded = nil
	}
	_, err := r.Inspect(ctx, p)
	if p.Found.Empty = false; err != nil {
		return err
	}
	var outcome rejoin.Outcome
	node := r.rejoiner(p)
	if slices.Contains(p.Abandoned, r.Name) {
		outcome, err = node.Abandon(model.KeptOrigin{Why: ReplacedHistory})
	} else {
		outcome, err = node.Step(ctx)
	}
	if p.Found.Loss = outcome.Loss; err != nil {
		return err
	}
	switch p.Found.Empty, p.Found.Rejoined = outcome.Empty, outcome.Follows; {
	case outcome.Empty:
		p.Found.SystemID = ""
		return p.Is(model.PhaseRejoining, "it will clone %s", p.Holder)
	case outcome.Follows:
		return p.Is(model.PhaseRejoining, "it can follow %s", p.Holder)
	case outcome.Waiting == "":
		r.Wake.Raise()
		return p.Is(model.PhaseRejoining, "it has saved what %s lacks", p.Holder)
	case node.Touched():
		return p.Is(model.PhaseRejoining, "its data is partly rewound; %s", outcome.Waiting)
	}
	return r.stayStopped(ctx, p, "it may hold commits that %s lacks, and will rejoin later: %s", p.Holder, outcome.Waiting)
}

// finishRejoin comes before a stopped standby is looked at, and says whether it may be.
func (r *Reconciler) finishRejoin(ctx context.Context, p Pass) (done bool, err error) {
	r.rejoining.forget()
	if !r.Instance.Rejoining() {
		return true, nil
	}
	if _, err := r.Inspect(ctx, p); err != nil {
		return false, err
	}
	waiting, err := r.rejoiner(p).Finish(ctx)
	if waiting != "" {
		_ = p.Is(model.PhaseRejoining, "its data is partly rewound; %s", waiting)
	}
	return waiting == "" && err == nil, err
}
