package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// shownTransactions is how many a person sees unless they ask for more.
const shownTransactions = 20

func lostCommand(a *console.Console) *cobra.Command {
	var rows bool
	var limit int
	cmd := &cobra.Command{
		Use:   "lost SERVICE",
		Short: "Show the transactions that failovers left behind",
		Long: `Show the transactions that committed on an old primary and are not on the
present one: how many, when, and in which tables. They are known once the old
primary's agent is back. With --rows, print instead the rows that they inserted
or updated, one JSON object on each line, with the inserts marked whose key the
primary has used again; that needs the operator or admin role.`,
		Example: `  drctl lost orders
  drctl lost orders --rows > lost.jsonl`,
		Args: console.ServiceArg(console.Required),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			if limit < 0 {
				return console.UsageErrorf("--limit is %d; expected a number of transactions, or 0 for all", limit)
			}
			lost, err := api.Do[api.Lost](cmd.Context(), client, api.RouteLost.With(args[0]), api.Empty{})
			if err != nil {
				return err
			}
			if rows {
				return lostRows(a, cmd.Context(), client, lost)
			}
			if a.JSON {
				if !cmd.Flags().Changed("limit") {
					limit = 0
				}
				return lostJSON(a, cmd.Context(), client, lost, limit)
			}
			var shown []api.LostTransaction
			if err := eachLost(cmd.Context(), client, lost, limit, func(line []byte) error {
				shown = append(shown, api.LostTransaction{})
				return json.Unmarshal(line, &shown[len(shown)-1])
			}); err != nil {
				return err
			}
			render.Lost(a.Human(), lost, shown)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&rows, "rows", false, "print the rows that they left, as JSON lines")
	cmd.Flags().IntVar(&limit, "limit", shownTransactions, "list only the first so many; 0 for all, which is the default with --json")
	cmd.MarkFlagsMutuallyExclusive("rows", "limit")
	return cmd
}

// lostJSON prints one object, and holds no more than a part of its transactions at a time.
func lostJSON(a *console.Console, ctx context.Context, client *api.Client, lost api.Lost, limit int) error {
	head, err := json.MarshalIndent(lost, "", "  ")
	if err != nil {
		return err
	}
	out, separator := bufio.NewWriter(a.Stdout), ""
	fmt.Fprintf(out, "%s,\n  \"transactions\": [", bytes.TrimSuffix(head, []byte("\n}")))
	if err := eachLost(ctx, client, lost, limit, func(line []byte) error {
		_, err := fmt.Fprintf(out, "%s\n    %s", separator, line)
		separator = ","
		return err
	}); err != nil {
		// The object is left open, so that no reader takes it for whole, and the error must not land in it.
		a.JSON = false
		return err
	}
	fmt.Fprint(out, "\n  ]\n}\n")
	return out.Flush()
}

// eachLost passes on the JSON of each lost transaction, up to a limit unless that is zero.
func eachLost(ctx context.Context, client *api.Client, lost api.Lost, limit int, use func(line []byte) error) error {
	left := cmp.Or(limit, math.MaxInt)
	// A part may end in the middle of a line.
	var text []byte
	for _, loss := range lost.Losses {
		if loss.Within != "" || loss.Unavailable != "" || loss.Transactions == 0 {
			continue
		}
		for at := (api.LostPart{Node: loss.Node, Fork: loss.Fork}); ; {
			part, err := api.Do[[]byte](ctx, client, api.RouteLostTransactions.With(string(lost.Service)), at)
			if err != nil {
				return err
			} else if len(part) == 0 {
				break
			}
			text, at.Offset = append(text, part...), at.Offset+int64(len(part))
			whole := bytes.LastIndexByte(text, '\n') + 1
			for line := range bytes.Lines(text[:whole]) {
				if !json.Valid(line) {
					return errors.New("the list of transactions is damaged")
				} else if err := use(line[:len(line)-1]); err != nil {
					return err
				} else if left--; left == 0 {
					return nil
				}
			}
			text = text[whole:]
		}
	}
	return nil
}

// lostRows prints the rows that can be had, and fails if there may be others.
func lostRows(a *console.Console, ctx context.Context, client *api.Client, lost api.Lost) error {
	// An error must not land among the rows.
	a.JSON = false
	out, unchecked := json.NewEncoder(a.Stdout), 0
	for _, loss := range lost.Losses {
		for at := (api.LostPart{Node: loss.Node, Fork: loss.Fork}); loss.Within == "" && loss.Unavailable == ""; {
			part, err := api.Do[api.LostRows](ctx, client, api.RouteLostCheckedRows.With(string(lost.Service)), at)
			if at.Offset = part.Next; err != nil {
				return err
			} else if len(part.Rows) == 0 {
				break
			}
			for _, row := range part.Rows {
				if row.Operation == api.RowInserted && len(row.Key) > 0 && row.KeyReused == nil {
					unchecked++
				}
				if err := out.Encode(row); err != nil {
					return err
				}
			}
		}
	}
	if unchecked > 0 {
		a.Warn([]string{fmt.Sprintf("the primary could not tell whether it has the keys of %d inserted rows, so they lack key_reused",
			unchecked)})
	}
	if !lost.Complete {
		return fmt.Errorf("there may be more rows than these, since not all is known; see: drctl lost %s", lost.Service)
	}
	return nil
}
