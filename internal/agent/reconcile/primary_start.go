package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/distance"
)

// standbyPatience is how long a holder waits to compare its data with a standby that is starting.
const standbyPatience = 5 * time.Second

var errStandbyStarting = errors.New("waiting to compare its data with a standby that is starting")

// startPrimary starts a holder's stopped database, if its data is all there.
func (r *Reconciler) startPrimary(ctx context.Context, p Pass) error {
	// With no guard, the next start is under these terms.
	p.Found.Terms = p.Terms.Version
	if err := r.TakeRestored(ctx, p); err != nil {
		return err
	}
	control, err := r.Inspect(ctx, p)
	r.Lease.SetStopped(true)
	if p.SystemID == "" {
		return r.initialize(ctx, p, err)
	}
	if err != nil && !errors.Is(err, ErrForeign) {
		return err
	} else if err != nil {
		p.Found.Unfit = err.Error()
	} else if p.Found.Unfit, err = r.checkData(ctx, p, control); errors.Is(err, errStandbyStarting) {
		return p.Is(model.PhaseStarting, "%v", err)
	} else if err != nil {
		return err
	}
	if p.Found.Unfit != "" {
		// Letting the lease run out fences the node even if its agent is then lost.
		r.Lease.SetFit(0)
		return errors.New(p.Found.Unfit)
	}
	r.Lease.SetFit(p.Epoch)
	if r.stoppedByHand(p, control) {
		return nil
	}
	if err := r.prepare(ctx, p); err != nil {
		return err
	}
	_ = p.Is(model.PhaseStarting, "starting as the primary")
	return r.Lease.WithLease(p.Assignment, func(grant guard.Grant) error {
		r.primary.asked = 0
		if control.Timeline < p.Lineage.Current() {
			// It starts as a standby, and is promoted from there.
			if err := r.Instance.ForgetTimeline(p.Lineage.Current()); err != nil {
				return err
			}
		} else if err := r.Instance.ClearLatch(); err != nil {
			return err
		}
		// After a failure the next pass sets the latch again, unless a guard runs after all.
		return r.start(ctx, grant, r.obstacles.hungIn == p.Epoch)
	})
}

func (r *Reconciler) initialize(ctx context.Context, p Pass, inspectErr error) error {
	switch {
	case inspectErr != nil:
		return inspectErr
	case !p.Found.Empty:
		return p.Is(model.PhaseWaiting, "waiting for the cluster to record the new database")
	}
	_ = p.Is(model.PhaseInitializing, "running initdb")
	r.Publish(p)
	if err := r.Instance.Init(ctx); err != nil {
		return err
	}
	r.Wake.Raise()
	return nil
}

// checkData says why a holder's data must not be started, or nothing.
func (r *Reconciler) checkData(ctx context.Context, p Pass, control postgres.Control) (string, error) {
	switch current := p.Lineage.Current(); {
	case r.Instance.HalfRewound(r.Assignments.Get()):
		return "its data is partly rewound", nil
	case p.Found.Empty:
		return fmt.Sprintf("its data directory %s is empty", r.dataDir(p)), nil
	case control.Timeline > current || (control.Timeline < current && p.Established()) ||
		!p.Lineage.Contains(wal.Position{Timeline: control.Timeline}):
		return fmt.Sprintf("its data is on timeline %d, but the service is on %d", control.Timeline, current), nil
	}
	if starting, epoch := r.askStandbys(ctx, p); epoch > p.Epoch {
		return fmt.Sprintf("a standby is in epoch %d, so the servers that give it epoch %d are out of date", epoch, p.Epoch), nil
	} else if !starting {
		r.primary.waited = 0
	} else if r.primary.waited = cmp.Or(r.primary.waited, p.Found.Began); p.Found.Began.Sub(r.primary.waited) < standbyPatience {
		r.Lease.SetFit(p.Epoch)
		return "", errStandbyStarting
	}
	ahead := r.primary.ahead
	if ahead.Timeline != control.Timeline {
		return "", nil
	}
	if check := (reach{control, ahead.LSN}); check != r.primary.reach {
		reaches, err := r.Instance.Reaches(ctx, control, ahead.LSN)
		if err != nil {
			return "", err
		}
		r.primary.reach, r.primary.reaches = check, reaches
	}
	if !r.primary.reaches {
		return fmt.Sprintf("its data is older than a standby's, which has reached %s", ahead), nil
	}
	return "", nil
}

// reach is the question whether a data directory's log extends to an offset.
type reach struct {
	control postgres.Control
	end     wal.LSN
}

// askStandbys learns how far the standbys that answer have replayed. A holder
// with less was put back from a snapshot, or has lost what its disk had confirmed.
func (r *Reconciler) askStandbys(ctx context.Context, p Pass) (starting bool, epoch fencing.Epoch) {
	ctx, cancel := distance.WithTimeout(ctx, time.Second)
	defer cancel()
	reports := make([]model.Report, len(p.Terms.Standbys))
	var calls sync.WaitGroup
	for i, name := range p.Terms.Standbys {
		calls.Go(func() { reports[i] = r.InspectPeer(ctx, p.Assignment, name) })
	}
	calls.Wait()
	for _, report := range reports {
		replayed := wal.Position{Timeline: report.Position.Timeline, LSN: report.Replayed}
		if report.Phase == model.PhaseStandby && replayed.Timeline == p.Lineage.Current() && replayed.Compare(r.primary.ahead) > 0 {
			r.primary.ahead = replayed
		}
		starting, epoch = starting || report.Phase == model.PhaseStarting, max(epoch, report.Epoch)
	}
	return starting, epoch
}
