package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/peers"
)

// lossWait leaves time to answer when an agent does not.
const lossWait = 3 * time.Second

func (a *API) lostRoutes(mux api.Mux) {
	api.Handle(mux, api.RouteLost, whenCurrent(a, ofService(a, a.lost)))
	api.Handle(mux, api.RouteLostTransactions, a.lostPart(api.RouteNodeLostTransactions))
	api.Handle(mux, api.RouteLostCheckedRows, ofService(a, a.checkedRows))
	api.Handle(mux, api.RouteLostRows, a.lostPart(api.RouteNodeLostRows))
}

// lost asks the agents for their accounts, since the state has only the sums.
func (a *API) lost(ctx context.Context, _ api.Request[api.Empty], view policy.View) (api.Lost, error) {
	losses := watch.AtOnce(view.Losses, func(_ int, summary model.LossSummary) api.Loss {
		loss, err := peers.AskAgent[api.Loss](ctx, a.Peers, summary.Node, api.RouteNodeLoss, api.LostPart{Fork: summary.Fork}, lossWait)
		if err != nil {
			return api.Loss{LossSummary: summary, Unavailable: err.Error()}
		}
		return loss
	})
	return sumLosses(view, losses), nil
}

func sumLosses(view policy.View, losses []api.Loss) api.Lost {
	lost := api.Lost{Service: view.Name, Complete: true, Unknown: []api.UnknownLoss{}, Losses: losses}
	for i, loss := range losses {
		// A standby that replayed past the fork has the first of its old primary's transactions.
		for j, other := range losses {
			sameLog := other.Fork == loss.Fork &&
				(other.End.Timeline == loss.End.Timeline || other.Unavailable != "" || loss.Unavailable != "")
			if sameLog && cmp.Or(other.Transactions-loss.Transactions, i-j) > 0 {
				losses[i].Within = other.Node
			}
		}
		if losses[i].Within == "" {
			lost.Count += loss.Transactions
		}
		lost.Complete = lost.Complete && len(loss.Gaps) == 0 && loss.Unavailable == ""
	}
	for _, node := range view.Cluster.DivergedNodes(view.Name) {
		report, heard := view.Report(node)
		if slices.Contains(view.Abandoned, node) || (report.Loss != nil && view.Knows(*report.Loss)) {
			continue
		}
		unknown := api.UnknownLoss{Node: node, Reason: "it is not back yet"}
		if heard {
			unknown.Reason = fmt.Sprintf("it is %s: %s", report.Phase, report.Detail)
		}
		lost.Unknown, lost.Complete = append(lost.Unknown, unknown), false
	}
	return lost
}

func (a *API) lostPart(route api.Route) handlerFunc[api.LostPart, []byte] {
	return ofService(a, func(ctx context.Context, r api.Request[api.LostPart], view policy.View) ([]byte, error) {
		if r.Body.Offset < 0 {
			return nil, model.Errorf(model.CodeInvalid, "the offset is %d; expected a number of bytes", r.Body.Offset)
		}
		if !view.Knows(model.LossSummary{Node: r.Body.Node, Fork: r.Body.Fork}) {
			return nil, model.Errorf(model.CodeNotFound, "%s has no loss of %.64q at %s", view.Name, r.Body.Node, r.Body.Fork)
		}
		data, err := peers.AskAgent[[]byte](ctx, a.Peers, r.Body.Node, route, r.Body, forwardWrite)
		return data, final(err)
	})
}
