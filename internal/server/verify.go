package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

// verify checks the result as a client would meet it: the servers' probes
// reach the new region, and the name servers and the resolvers give the new answers.
func (e execution) verify(ctx context.Context) (detail string, err error) {
	err = e.await(ctx, 0, func(run state.Run, view policy.View) error {
		var found []string
		for _, part := range []struct {
			name   string
			health detector.Health
			probed bool
		}{
			{string(run.To.Node), view.Database(run.To.Node), view.Spec.Database != nil},
			{view.Managed.Primary.ID, view.Endpoint(run.To.Region).Health, view.Spec.Managed != nil},
			{"the application in " + string(run.To.Region), view.Application(run.To.Region), view.Application(run.To.Region) != ""},
		} {
			if !part.probed {
				continue
			} else if part.health != detector.Up && part.health != detector.Degraded {
				return fmt.Errorf("the servers' probes find %s %s", part.name, part.health)
			}
			found = append(found, fmt.Sprintf("%s is %s", part.name, part.health))
		}
		answers, err := checkAnswers(ctx, view, records(view.Cluster, view.Name, run.To)[:len(view.Spec.Records)], false)
		if answers != "" {
			found = append(found, answers)
		}
		detail = strings.Join(found, "; ")
		return err
	})
	return detail, err
}

// checkAnswers says where the records are right, or why they are not yet. Unless it is strict it does
// without a source that is silent, which may have been lost with the region, and without a cache that outlasts ctx.
func checkAnswers(ctx context.Context, view policy.View, wanted []dnsctl.Record, strict bool) (string, error) {
	var right, notes []string
	heard := map[string]bool{}
	var silent []reply
	// A resolver that was asked too soon would keep the old answer for another TTL.
	for _, recursive := range []bool{false, true} {
		for _, r := range survey(ctx, view, wanted, recursive) {
			deadline, bounded := ctx.Deadline()
			switch problem := r.problem(); {
			case strict && problem == nil && r.stretched() != nil:
				return "", r.stretched()
			case problem == nil:
				right, heard[r.wanted.Name] = append(right, r.label), true
			case strict:
				return "", problem
			case r.silent() && r.member == "":
				silent, notes = append(silent, r), append(notes, r.label+" does not answer")
			case r.err == nil && recursive && bounded && r.answer.TTL > time.Until(deadline):
				notes = append(notes, fmt.Sprintf("%s keeps the old %s for another %s", r.label, r.wanted.Name, r.answer.TTL))
				heard[r.wanted.Name] = true
			default:
				return "", problem
			}
		}
	}
	for _, r := range silent {
		if !heard[r.wanted.Name] {
			return "", r.problem()
		}
	}
	if slices.Sort(notes); len(right) > 0 {
		notes = slices.Insert(notes, 0, "DNS is right at "+state.List(slices.Compact(slices.Sorted(slices.Values(right)))))
	}
	return strings.Join(slices.Compact(notes), "; "), nil
}

// auditAnswers says what is wrong with the name servers' answers, or else with the resolvers'.
func auditAnswers(ctx context.Context, view policy.View, wanted []dnsctl.Record) (nameServers, resolvers error) {
	for _, r := range survey(ctx, view, wanted, false) {
		if err := r.problem(); err != nil {
			return err, nil
		}
	}
	for _, r := range survey(ctx, view, wanted, true) {
		if err := cmp.Or(r.problem(), r.stretched()); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
