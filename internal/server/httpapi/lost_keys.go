package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/server/peers"
)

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
