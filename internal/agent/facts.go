package agent

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/agent/jobs"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/inspect"
)

// facts is what the node sees of its own readiness.
func (p *process) facts(ctx context.Context, order api.FactsOrder, runner *jobs.Runner) model.Facts {
	ctx, cancel := context.WithTimeout(ctx, api.FactsWait)
	defer cancel()
	facts := model.Facts{Asked: time.Now(), Expires: p.dir.Credentials.Certificate().Expires()}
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
