package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/failoverd/failoverd/internal/agent/rejoin"
	"github.com/failoverd/failoverd/internal/agent/rejoin/loss"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
)

func (n *node) losses() loss.Store { return loss.Store(filepath.Join(n.dir.Path, "lost")) }

func (n *node) progressFile() string { return filepath.Join(n.dir.StateDir(), "rejoin.json") }

// rejoiner is the node as it stands towards the holder.
func (s *supervisor) rejoiner(p pass) rejoin.Node {
	node := rejoin.Node{
		Name: s.name, Instance: s.database.Instance, ProgressFile: s.progressFile(), Losses: s.losses(),
		Primary: s.database.upstream(p.Assignment).Conninfo(), SystemID: p.SystemID, Lineage: p.Lineage,
		Reached: rejoinFailpoint,
		Doing: func(what string) {
			s.log.Info("rejoining", "detail", what)
			_ = p.is(model.PhaseRejoining, "%s", what)
			s.publish(p)
		},
	}
	switch {
	case p.Revoked >= p.Epoch || p.Source != "":
		node.Hold = fmt.Sprintf("the epoch of %s is revoked", p.Holder)
	case !p.Writing:
		node.Hold = fmt.Sprintf("%s takes no writes yet", p.Holder)
	case p.Paused:
		node.Hold = "the service is paused"
	}
	return node
}

// rejoin looks after a diverged node.
func (s *supervisor) rejoin(ctx context.Context, p pass) error {
	if p.guarded != nil {
		if err := s.stopAll(ctx, p.Assignment); err != nil {
			return err
		}
		p.guarded = nil
	}
	_, err := s.inspect(ctx, p)
	if p.found.Empty = false; err != nil {
		return err
	}
	var outcome rejoin.Outcome
	node := s.rejoiner(p)
	if slices.Contains(p.Abandoned, s.name) {
		outcome, err = node.Abandon(model.KeptOrigin{Why: replacedHistory})
	} else {
		outcome, err = node.Step(ctx)
	}
	if p.found.Loss = outcome.Loss; err != nil {
		return err
	}
	switch p.found.Empty, p.found.Rejoined = outcome.Empty, outcome.Follows; {
	case outcome.Empty:
		p.found.SystemID = ""
		return p.is(model.PhaseRejoining, "it will clone %s", p.Holder)
	case outcome.Follows:
		return p.is(model.PhaseRejoining, "it can follow %s", p.Holder)
	case outcome.Waiting == "":
		s.wake()
		return p.is(model.PhaseRejoining, "it has saved what %s lacks", p.Holder)
	case node.Touched():
		return p.is(model.PhaseRejoining, "its data is partly rewound; %s", outcome.Waiting)
	}
	return s.stayStopped(ctx, p, "it may hold commits that %s lacks, and will rejoin later: %s", p.Holder, outcome.Waiting)
}

// finishRejoin comes before a stopped standby is looked at, and says whether it may be.
func (s *supervisor) finishRejoin(ctx context.Context, p pass) (done bool, err error) {
	s.rejoining.forget()
	if _, err := os.Stat(s.progressFile()); errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	if _, err := s.inspect(ctx, p); err != nil {
		return false, err
	}
	waiting, err := s.rejoiner(p).Finish(ctx)
	if waiting != "" {
		_ = p.is(model.PhaseRejoining, "its data is partly rewound; %s", waiting)
	}
	return waiting == "" && err == nil, err
}

// halfRewound reports whether the data is no longer what the node had when it diverged.
func (s *supervisor) halfRewound() bool {
	node := rejoin.Node{ProgressFile: s.progressFile()}
	if s.assignments.Get().Restored {
		// A restored copy has taken its place.
		return node.Done() != nil
	}
	return node.Touched()
}

func (n *node) lostRoutes(mux *http.ServeMux) {
	report := func(_ context.Context, r api.Request[api.LostPart]) (api.Loss, error) {
		saved, found, err := n.losses().Report(r.Body.Fork)
		if err == nil && !found {
			err = model.Errorf(model.CodeNotFound, "%s no longer has %s", n.name, n.losses().Dir(r.Body.Fork))
		}
		return saved, err
	}
	api.Handle(mux, api.RouteNodeLoss, report)
	serve := func(route api.Route, file string) {
		api.Handle(mux, route, func(ctx context.Context, r api.Request[api.LostPart]) ([]byte, error) {
			if _, err := report(ctx, r); err != nil {
				return nil, err
			}
			return n.losses().Part(r.Body.Fork, file, r.Body.Offset)
		})
	}
	serve(api.RouteNodeLostTransactions, loss.TransactionsFile)
	serve(api.RouteNodeLostRows, loss.RowsFile)
	api.Handle(mux, api.RouteNodeKeys, func(ctx context.Context, r api.Request[api.KeysOrder]) ([][]bool, error) {
		var tables []postgres.Keys
		for _, keys := range r.Body.Tables {
			tables = append(tables, postgres.Keys(keys))
		}
		return n.instance().FindKeys(ctx, r.Body.Database, tables)
	})
}
