package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/internal/agent/jobs"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/engine/postgres/inspect"
)

// facts is what the node sees of its own readiness.
func (p *process) facts(ctx context.Context, order api.FactsOrder, runner *jobs.Runner) summary.Facts {
	ctx, cancel := context.WithTimeout(ctx, api.FactsWait)
	defer cancel()
	facts := summary.Facts{Asked: time.Now(), Expires: p.dir.Credentials.Certificate().Expires()}
	node := p.node.Reconciler.Findings.Get()
	var err error
	if node.Phase == model.PhasePrimary {
		err = p.findUnlogged(ctx, node.Epoch)
	} else if order.OnlyHazards {
		err = fmt.Errorf("%s is %s", p.name, node.Phase)
	}
	if facts.Hazards = p.currentHazards(node.Epoch); !order.OnlyHazards {
		found, surveyErr := inspect.TakeSurvey(ctx, p.postgres(), node.Phase != model.PhaseCold)
		facts.Database, err = &found, cmp.Or(surveyErr, err)
	}
	if err != nil {
		facts.Error = err.Error()
	}
	if a := p.assignments.Get(); order.Target != "" && a.Archiving != nil {
		listings, err := runner.List(ctx, survivingBackups(a))
		if err != nil {
			facts.Missing = append(facts.Missing, err.Error())
		}
		for _, listing := range listings {
			if listing.Error != "" {
				facts.Missing = append(facts.Missing, listing.Error)
			}
		}
	}
	facts.Answered = time.Now()
	return facts
}

// try says what PostgreSQL would reject of a topology that is not yet applied.
func (p *process) try(ctx context.Context, request api.Request[api.TrialOrder]) (objections []string, err error) {
	order, instance := request.Body, p.postgres()
	if instance.BinDir == "" {
		return nil, errors.New("it has not found PostgreSQL's programs")
	}
	if len(order.Changed) > 0 {
		rejected, err := instance.RejectedParameters(ctx, order.Parameters)
		if err != nil {
			return nil, err
		}
		for _, rejection := range rejected {
			if name := rejection.Name; slices.Contains(order.Changed, name) {
				objections = append(objections, fmt.Sprintf("%s: %q: %s", name, order.Parameters[name], rejection.Why))
			}
		}
	}
	if len(order.HBA) > 0 {
		if err := instance.CheckHBA(ctx, order.HBA); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			objections = append(objections, err.Error())
		}
	}
	return objections, nil
}

func (p *process) commitCostRoutes(mux *http.ServeMux) {
	api.Handle(mux, api.RouteNodeCommitCost, func(ctx context.Context, r api.Request[api.CommitCostOrder]) (api.CommitCost, error) {
		standby := api.NewPeer(p.dir.Credentials, model.Identity{Role: model.RoleAgent, Name: r.Body.Node}, r.Body.Address, nil)
		defer standby.Close()
		return timeCommits(ctx, standby)
	})
	api.Handle(mux, api.RouteNodeTrialFlush, func(context.Context, api.Request[api.Empty]) (time.Duration, error) {
		took, err := timeFlush(filepath.Join(p.dataDir(), "pg_wal"))
		if err != nil {
			p.log.Debug("the disk cannot be timed", "error", err)
		}
		return took, nil
	})
}

// timeCommits does what a synchronous commit does: it waits for a standby to flush a page.
// That needs no PostgreSQL there, so it also works before an adoption or a first clone.
func timeCommits(ctx context.Context, standby *api.Peer) (api.CommitCost, error) {
	const samples, enough = 15, 500 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, api.CommitCostWait)
	defer cancel()
	// The first call also opens the connection.
	if _, err := api.Call[time.Duration](ctx, standby, api.RouteNodeTrialFlush, api.Empty{}); err != nil {
		return api.CommitCost{}, err
	}
	var trips, flushes []time.Duration
	for began := time.Now(); len(trips) < samples && time.Since(began) < enough; {
		sent := time.Now()
		flush, err := api.Call[time.Duration](ctx, standby, api.RouteNodeTrialFlush, api.Empty{})
		if err != nil {
			return api.CommitCost{}, err
		}
		trips, flushes = append(trips, time.Since(sent)-flush), append(flushes, flush)
	}
	slices.Sort(trips)
	slices.Sort(flushes)
	return api.CommitCost{RoundTrip: trips[len(trips)/2], Flush: flushes[len(flushes)/2]}, nil
}

// timeFlush uses a file with no name, in a directory or else the nearest above it that exists.
func timeFlush(dir string) (time.Duration, error) {
	file, err := os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE|unix.O_DSYNC, 0o600)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		return timeFlush(filepath.Dir(dir))
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	// WAL goes into blocks that the file already has, so only the second write counts.
	page := make([]byte, 8<<10)
	if _, err := file.WriteAt(page, 0); err != nil {
		return 0, err
	}
	began := time.Now()
	_, err = file.WriteAt(page, 0)
	return time.Since(began), err
}
