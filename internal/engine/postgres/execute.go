package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// Execute runs a user's statements, as one transaction unless they say otherwise.
// They fail if the last one gives a single boolean that is not true.
func (i Instance) Execute(ctx context.Context, database, statements string, readOnly bool) (string, error) {
	// Unlike the agent's own, these commits wait for a standby if others do.
	target := i.Target(database)
	target.Name, target.AsClient, target.Settings = "failoverd step", true, map[string]string{"client_connection_check_interval": "1s"}
	if readOnly {
		target.Settings["default_transaction_read_only"] = "on"
	}
	with := pgsession.Open
	if database == model.UsualDatabase {
		with = pgsession.OpenUsual
	}
	conn, err := Open(ctx, target, with)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	var last pgconn.CommandTag
	var denied bool
	results := conn.PgConn().Exec(ctx, statements)
	for results.NextResult() {
		rows := results.ResultReader()
		fields := rows.FieldDescriptions()
		isBoolean := len(fields) == 1 && fields[0].DataTypeOID == pgtype.BoolOID
		for denied = false; rows.NextRow(); {
			denied = denied || (isBoolean && string(rows.Values()[0]) != "t")
		}
		last, _ = rows.Close() // The error is the whole reader's too.
	}
	if err := results.Close(); err != nil {
		return "", err
	} else if denied {
		return "", errors.New("the query did not give true")
	}
	return last.String(), nil
}
