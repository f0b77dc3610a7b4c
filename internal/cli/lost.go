package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/cli/render"
)

// shownTransactions is how many a person sees unless they ask for more.
const shownTransactions = 20

var errEnough = errors.New("enough transactions")

func (a *app) lostCommands() []*cobra.Command {
	var rows bool
	var limit int
	cmd := &cobra.Command{
		Use:   "lost SERVICE",
		Short: "Show the transactions that failovers left behind",
		Long: `Show the transactions that committed on an old primary and are not on the
present one: how many, when, and in which tables. They are known once the old
primary's agent is back. With --rows, print instead the rows that they inserted
or updated, one JSON object on each line; that needs the operator or admin role.`,
		Example: `  drctl lost orders
  drctl lost orders --rows > lost.jsonl`,
		Args: serviceArg(required),
		RunE: a.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			if limit < 0 {
				return usageErrorf("--limit is %d; expected a number of transactions, or 0 for all", limit)
			}
			lost, err := client.Lost(cmd.Context(), serviceOf(args))
			if err != nil {
				return err
			}
			if rows {
				return a.lostRows(cmd.Context(), client, lost)
			}
			if a.json && !cmd.Flags().Changed("limit") {
				limit = 0
			}
			list := transactionList{limit: cmp.Or(limit, math.MaxInt)}
			for _, loss := range lost.Losses {
				if loss.Within != "" || loss.Unavailable != "" || loss.Transactions == 0 {
					continue
				}
				if err := client.CopyLost(cmd.Context(), &list, api.RouteLostTransactions, lost.Service, loss.LossSummary); errors.Is(err, errEnough) {
					break
				} else if err != nil {
					return err
				}
			}
			render.Lost(a.human(), lost, list.transactions)
			return a.emit(struct {
				api.Lost
				Transactions []api.LostTransaction `json:"transactions"`
			}{lost, orEmpty(list.transactions)})
		}),
	}
	cmd.Flags().BoolVar(&rows, "rows", false, "print the rows that they left, as JSON lines")
	cmd.Flags().IntVar(&limit, "limit", shownTransactions, "list only the first so many; 0 for all, which is the default with --json")
	cmd.MarkFlagsMutuallyExclusive("rows", "limit")
	return []*cobra.Command{cmd}
}

// lostRows prints the rows that can be had, and fails if there may be others.
func (a *app) lostRows(ctx context.Context, client *api.Client, lost api.Lost) error {
	for _, loss := range lost.Losses {
		if loss.Within == "" && loss.Unavailable == "" {
			if err := client.CopyLost(ctx, a.stdout, api.RouteLostRows, lost.Service, loss.LossSummary); err != nil {
				return err
			}
		}
	}
	if !lost.Complete {
		// The error must not land among the rows.
		a.json = false
		return fmt.Errorf("there may be more rows than these, since not all is known; see: drctl lost %s", lost.Service)
	}
	return nil
}

// transactionList decodes the JSON lines that are written to it, up to a limit.
type transactionList struct {
	limit        int
	rest         []byte
	transactions []api.LostTransaction
}

func (l *transactionList) Write(data []byte) (int, error) {
	for l.rest = append(l.rest, data...); len(l.transactions) < l.limit; {
		line, rest, whole := bytes.Cut(l.rest, []byte("\n"))
		if !whole {
			return len(data), nil
		}
		var transaction api.LostTransaction
		if err := json.Unmarshal(line, &transaction); err != nil {
			return 0, fmt.Errorf("the list of transactions is damaged: %w", err)
		}
		l.transactions, l.rest = append(l.transactions, transaction), rest
	}
	return 0, errEnough
}
