package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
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

// checkedRows returns the whole rows in a part of a loss, with those marked whose key the primary has used since.
func (a *API) checkedRows(ctx context.Context, r api.Request[api.LostPart], view policy.View) (api.LostRows, error) {
	part := api.LostRows{Rows: []api.LostRow{}, Next: r.Body.Offset}
	var text []byte
	for !bytes.Contains(text, []byte("\n")) {
		more, err := a.lostPart(api.RouteNodeLostRows)(ctx, r)
		if err != nil || len(more) == 0 {
			return part, err
		}
		text, r.Body.Offset = append(text, more...), r.Body.Offset+int64(len(more))
	}
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var row api.LostRow
		if err := json.Unmarshal(line, &row); err != nil {
			return part, model.Errorf(model.CodeInvalid, "no row begins at byte %d", part.Next)
		}
		part.Rows, part.Next = append(part.Rows, row), part.Next+int64(len(line))
	}
	a.markReusedKeys(ctx, view.Holder, part.Rows)
	return part, nil
}

// markReusedKeys leaves unmarked the rows of which the primary can say nothing.
func (a *API) markReusedKeys(ctx context.Context, primary model.MemberName, rows []api.LostRow) {
	ctx, cancel := context.WithTimeout(ctx, forwardWrite/2)
	defer cancel()
	byTable := map[string]map[string][]*api.LostRow{}
	for at := range rows {
		row := &rows[at]
		if row.Operation != api.RowInserted || len(row.Key) == 0 ||
			slices.ContainsFunc(row.Key, func(name string) bool { return row.Row[name] == nil }) {
			continue
		}
		if byTable[row.Database] == nil {
			byTable[row.Database] = map[string][]*api.LostRow{}
		}
		byTable[row.Database][row.Table] = append(byTable[row.Database][row.Table], row)
	}
	for database, tables := range byTable {
		order := api.KeysOrder{Database: database}
		for table, rows := range tables {
			keys := api.Keys{Table: table, Columns: rows[0].Key, Values: make([][]string, len(rows[0].Key))}
			for _, row := range rows {
				for at, column := range keys.Columns {
					keys.Values[at] = append(keys.Values[at], *row.Row[column])
				}
			}
			order.Tables = append(order.Tables, keys)
		}
		found, _ := peers.AskAgent[[][]bool](ctx, a.Peers, primary, api.RouteNodeKeys, order, forwardWrite)
		for at, answers := range found[:min(len(found), len(order.Tables))] {
			if rows := tables[order.Tables[at].Table]; len(answers) == len(rows) {
				for n, row := range rows {
					row.KeyReused = &answers[n]
				}
			}
		}
	}
}
