package inspect

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// Subscriptions names those that are enabled, in every database.
func Subscriptions(ctx context.Context, i postgres.Instance) (names []string, err error) {
	err = visit(ctx, i, listedDatabase{}, func(ctx context.Context, conn *pgx.Conn) error {
		names, err = pgsession.Texts(ctx, conn, `select format('%I in the database %I', subname, datname)
			from pg_subscription join pg_database d on d.oid = subdbid where subenabled order by 1`)
		return err
	})
	return names, err
}
