package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// ErrKept is the error of a restore whose copy was recovered, but did not start
// or let no superuser in. The copy stays in its directory.
var ErrKept = errors.New("the recovered copy is kept")

// logins returns the superusers and the databases that the stopped copy may have, the likeliest first.
func logins(dir string) (superusers, databases []string, err error) {
	const rolsuper, rolcanlogin = 0, 4
	roles, err := readCatalog(dir, pgAuthID)
	if err != nil {
		return nil, nil, err
	}
	roles = slices.DeleteFunc(roles, func(r catalogRow) bool {
		return len(r.rest) <= rolcanlogin || r.rest[rolsuper] == 0 || r.rest[rolcanlogin] == 0
	})
	all, err := readCatalog(dir, pgDatabase)
	// People are shown the login, so the owner's own names come first.
	databases = ranked(all, model.UsualDatabase, model.OwnDatabase, "template1", "template0")
	return ranked(roles, postgres.Superuser, model.AgentRole), databases, err
}

// ranked lists names by age, apart from one that goes first and some that go last.
func ranked(rows []catalogRow, first string, last ...string) (names []string) {
	rank := func(row catalogRow) int {
		if row.name == first {
			return -2
		}
		return slices.Index(last, row.name)
	}
	slices.SortFunc(rows, func(a, b catalogRow) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.oid, b.oid)) })
	for _, row := range rows {
		if !slices.Contains(names, row.name) {
			names = append(names, row.name)
		}
	}
	return names
}

// logIn settles on the first superuser and database with which the copy answers a query.
func (j *job) logIn(ctx context.Context, superusers []string) error {
	var first error
	for _, j.result.Superuser = range superusers {
		for _, j.result.Database = range j.databases {
			err := j.firstQuery(ctx)
			if err == nil || ctx.Err() != nil {
				return err
			}
			first = cmp.Or(first, err)
			if pgsession.Code(err) == pgsession.LoginRefused {
				break
			}
		}
	}
	j.result.Superuser, j.result.Database = "", ""
	return fmt.Errorf("no superuser can log in (postgres --single needs none): %w", cmp.Or(first, errors.New("none has LOGIN")))
}

func (j *job) firstQuery(ctx context.Context) error {
	conn, err := j.connect(ctx, j.result.Database)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// Only a superuser may read it.
	_, err = conn.Exec(ctx, "select from pg_catalog.pg_authid limit 1")
	return err
}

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
