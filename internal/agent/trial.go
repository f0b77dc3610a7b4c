package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/api"
)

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
