package restore

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// disableSubscriptions keeps a copy that is put to use from taking the changes that its publishers hold for the original.
// The catalog is shared, so one statement reaches every database, closed ones too, and fires no event trigger.
func (j *job) disableSubscriptions(ctx context.Context) error {
	conn, err := j.connect(ctx, j.result.Database)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, `update pg_catalog.pg_subscription set subenabled = false where subenabled returning subname::text`)
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return fmt.Errorf("cannot disable its subscriptions: %w", err)
	}
	if len(names) > 0 {
		j.warn(fmt.Errorf("these subscriptions are disabled in the copy: %s; one that you enable takes the original's slot, "+
			"and misses all that the original has received since the target", strings.Join(names, ", ")))
	}
	return nil
}
