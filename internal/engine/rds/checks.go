package rds

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	checkTimeout = 10 * time.Minute
	// A copy's heartbeat may be so much before its target, and by RDS's rounding so much after.
	heartbeatBefore, heartbeatAfter = time.Minute, time.Second
)

// Answers says why a copy does not yet answer a query.
func (d Database) Answers(ctx context.Context, address model.Address) error {
	return d.ask(ctx, probeTimeout, address, d.Spec.Login.Database, "select true", new(bool))
}

// Examine puts a restored copy to the checks, and returns the time of its last heartbeat.
func (d Database) Examine(ctx context.Context, address model.Address, target time.Time) (reached time.Time, results []model.CheckResult) {
	note := func(name string, err error) {
		result := model.CheckResult{Name: name, Passed: err == nil}
		if err != nil {
			result.Detail = fmt.Sprintf("%.300v", err)
		}
		results = append(results, result)
	}
	err := d.ask(ctx, checkTimeout, address, d.Spec.Login.Database, readHeartbeat, &reached)
	if err == nil && (reached.Before(target.Add(-heartbeatBefore)) || reached.After(target.Add(heartbeatAfter))) {
		err = fmt.Errorf("its last heartbeat is of %s, and the target was %s", reached.UTC().Format(time.RFC3339),
			target.UTC().Format(time.RFC3339))
	}
	note("heartbeat", err)
	for _, check := range d.Spec.Tests.Checks {
		var value any
		if err = d.ask(ctx, checkTimeout, address, check.Database, check.SQL, &value); err == nil && value == false {
			err = errors.New("it returned false")
		} else if err == nil && value != true {
			err = errors.New("it must return one boolean that is not null")
		}
		note(check.Name, err)
	}
	return reached.UTC(), results
}

// ask runs, read-only, a query that gives one value.
func (d Database) ask(ctx context.Context, timeout time.Duration, address model.Address, database, query string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := d.login(ctx, address, database, true)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "begin read only"); err != nil {
		return err
	}
	rows, _ := conn.Query(ctx, query)
	_, err = pgx.CollectExactlyOneRow(rows, func(row pgx.CollectableRow) (struct{}, error) { return struct{}{}, row.Scan(into) })
	return err
}
