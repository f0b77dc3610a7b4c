//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/testkit/must"
)

var (
	sweepOnly  = flag.String("sweep.only", "", "sweep the settings whose names match this `pattern`; . is all")
	sweepHalve = flag.Bool("sweep.halve", true, "halve a batch that fails, to find the settings that are to blame")
)

// scope is whom a setting is set for.
type scope struct {
	name string
	// targets is a query for the words that follow ALTER.
	targets string
	// parts are the scopes that this one sets at once.
	parts []scope
}

var (
	serverScope   = scope{name: "server", targets: "select 'system'"}
	databaseScope = scope{name: "database", targets: "select 'database postgres'"}
	allRolesScope = scope{name: "all roles", targets: "select 'role all'"}
	ourRolesScope = scope{
		name: "our roles", targets: "select format('role %I', rolname) from pg_roles where rolname ~ '^(postgres|failoverd)'",
	}
	// A setting does no less harm for being set in three places, so one lab tries them all.
	sessionScope = scope{
		name:    "database and roles",
		targets: databaseScope.targets + " union all " + allRolesScope.targets + " union all " + ourRolesScope.targets,
		parts:   []scope{databaseScope, allRolesScope, ourRolesScope},
	}
)

// setting is a parameter with an awkward value.
type setting struct {
	name, value string
	// context is that of pg_settings.
	context string
}

func (s setting) String() string   { return s.name + "='" + s.value + "'" }
func (s setting) perSession() bool { return s.context == "user" || s.context == "superuser" }

func TestSweep(t *testing.T) {
	if *sweepOnly == "" {
		t.Skip("skipped: make sweep runs this test")
	}
	only, err := regexp.Compile(*sweepOnly)
	must.Do(t, err)
	contexts := settingContexts(t)
	requireSorted(t, contexts)
	for _, b := range batches {
		for _, where := range []scope{serverScope, sessionScope} {
			var settings []setting
			for _, name := range slices.Sorted(maps.Keys(b.values)) {
				s := setting{name, b.values[name], contexts[name]}
				if s.context != "" && only.MatchString(name) && (s.perSession() || where.name == serverScope.name) {
					settings = append(settings, s)
				}
			}
			if len(settings) > 0 {
				t.Run(where.name+"/"+b.name, func(t *testing.T) {
					t.Parallel()
					sweep(t, where, settings)
				})
			}
		}
	}
}

// sweep tries settings together, and after a failure in halves, until it has those that are to blame.
func sweep(t *testing.T, where scope, settings []setting) (passed bool) {
	var named []setting
	var protected bool
	failure := attempt(t, func(t testing.TB) { protected = try(t, where, settings, &named) })
	switch {
	case failure == "" && protected:
		t.Logf("survived for %s: %s; drctl status named %s", where.name, settings, named)
		return true
	case len(named) > 0:
		t.Logf("named by drctl status for %s: %s; %.300s", where.name, named, cmp.Or(failure, "the service was not protected"))
		// It may have seen only one of the places.
		passed = !slices.ContainsFunc(where.parts, func(part scope) bool { return !sweep(t, part, named) })
		rest := slices.DeleteFunc(slices.Clone(settings), func(s setting) bool { return slices.Contains(named, s) })
		return (len(rest) == 0 || sweep(t, where, rest)) && passed
	case len(settings) > 1 && *sweepHalve:
		t.Logf("halving %d settings, after: %.600s", len(settings), failure)
		first, second := sweep(t, where, settings[:len(settings)/2]), sweep(t, where, settings[len(settings)/2:])
		if !first || !second {
			return false
		}
	}
	t.Errorf("FINDING for %s with %s: %s", where.name, settings, failure)
	return false
}

// trial is a test whose failure is a result.
type trial struct {
	testing.TB
	failures []string
	cleanups []func()
	ctx      context.Context //nolint:containedctx // it is what Context returns
}

func (t *trial) Error(args ...any)                 { t.failures = append(t.failures, fmt.Sprint(args...)) }
func (t *trial) Errorf(format string, args ...any) { t.Error(fmt.Sprintf(format, args...)) }
func (t *trial) Fatal(args ...any)                 { t.Error(args...); runtime.Goexit() }
func (t *trial) Fatalf(format string, args ...any) { t.Fatal(fmt.Sprintf(format, args...)) }
func (t *trial) Failed() bool                      { return len(t.failures) > 0 }
func (t *trial) Cleanup(do func())                 { t.cleanups = append(t.cleanups, do) }
func (t *trial) Context() context.Context          { return t.ctx }
func (t *trial) Logf(string, ...any)               {}

// Log keeps the ends of the logs, which a lab prints after a failure.
func (t *trial) Log(args ...any) {
	if t.Failed() {
		t.Error(args...)
	}
}

// attempt runs a test and its cleanups, and returns its failures.
func attempt(t *testing.T, test func(testing.TB)) string {
	ctx, cancel := context.WithCancel(t.Context())
	inner := &trial{TB: t, ctx: ctx}
	toItsEnd := func(do func()) {
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			do()
		}()
		<-ended
	}
	toItsEnd(func() { test(inner) })
	cancel()
	for _, cleanup := range slices.Backward(inner.cleanups) {
		toItsEnd(cleanup)
	}
	return strings.Join(inner.failures, "\n")
}
