package server

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/testkit/apitest"
	"github.com/failoverd/failoverd/internal/testkit/generated"
)

const openAPIFile = "../../docs/openapi.yaml"

func query[T any](name, description string) apitest.Parameter {
	return apitest.Parameter{Name: name, Type: reflect.TypeFor[T](), Description: description}
}

// routeWords needs a line for each route that a person may call.
func routeWords() map[string]apitest.Words {
	words := map[string]apitest.Words{}
	say := func(route api.Route, id, summary string, query ...apitest.Parameter) {
		words[route.Pattern()] = apitest.Words{ID: id, Summary: summary, Query: query}
	}
	service := query[string]("service", "Only this service.")
	say(api.RouteLive, "checkLiveness", "Whether the process answers")
	say(api.RouteStartup, "checkStartup", "Whether it has read its state")
	say(api.RouteReady, "checkReadiness", "Whether it has a leader's current state")
	say(api.RouteActive, "checkRoute", "Whether a region or node is the active one")
	say(api.RouteMetrics, "getMetrics", "The metrics")
	say(api.RoutePing, "ping", "Whether this server is in a cluster and current")
	say(api.RouteStatus, "getStatus", "Every server and service, and the reason for its state")
	say(api.RouteLogs, "getLogs", "The end of this server's or an agent's logs, with no secret or row")
	say(api.RouteOverview, "getOverview", "The status, what each server sees, and what the loss of each region would do")
	say(api.RouteEvents, "listEvents", "The history, oldest first", service,
		query[uint64]("after", "Only events whose seq is higher."),
		query[string]("search", "Only events that have all of these words. With `run 3`, only those of that run."),
		query[uint]("limit", "Only the newest so many. 0 is all."),
		query[bool]("wait", "With no event to return, hold the request until there is one, for at most "+api.EventsWait.String()+"."))
	say(api.RouteApply, "applyTopology", "Compare a topology file with the cluster's, and commit it")
	say(api.RouteTopology, "getTopology", "The topology file that was last applied")
	say(api.RouteState, "getState", "All that the servers agree on, as a stored format")
	say(api.RoutePause, "pause", "Pause or resume automation")
	say(api.RouteFailover, "failOver", "Start a failover")
	say(api.RouteSwitchover, "switchOver", "Start or schedule a switchover")
	say(api.RouteUnschedule, "cancelSwitchover", "Drop a scheduled switchover")
	say(api.RouteEvacuate, "evacuate", "Move every service out of a region")
	say(api.RouteRestart, "restart", "Restart a service's nodes in a safe order")
	say(api.RouteSessions, "listSessions", "The sessions in a service's proxies, with each one's client and backend",
		query[bool]("examine", "With true, each session says why a planned move would end it."))
	say(api.RouteReplace, "replace", "Take production back to a moment")
	say(api.RouteInitDB, "initDB", "Make an empty database, whatever the repositories hold")
	say(api.RouteAdopt, "adopt", "Take over an existing database")
	say(api.RouteRelease, "release", "Hand a database back")
	say(api.RouteRuns, "listRuns", "The latest runs, newest first", service)
	say(api.RouteRun, "getRun", "A run and its steps")
	say(api.RouteApprove, "approveRun", "Let a run go past its approvals")
	say(api.RouteAbort, "abortRun", "Give a run up")
	say(api.RouteRetry, "retryRun", "Continue a run that failed")
	say(api.RouteRunbooks, "listRunbooks", "Every runbook and its versions")
	say(api.RouteDrills, "listDrills", "Every drill and its last result")
	say(api.RouteStartDrill, "startDrill", "Start a drill")
	say(api.RouteReadiness, "assessReadiness", "Check now whether a failover would work", service,
		query[bool]("record", "With false, a changed outcome makes no event and no notification."))
	say(api.RouteEvidence, "getReport", "Availability, moves, drills and restore tests of a period", service,
		query[time.Time]("from", "By default 30 days before the end."), query[time.Time]("to", "By default now."))
	say(api.RouteTestChannel, "testChannel", "Send a notification now")
	say(api.RouteBackups, "listBackups", "What each repository holds, and can be restored to")
	say(api.RouteBackupPlan, "getBackupPlan", "Where a service's backups are")
	say(api.RouteFlush, "flushWAL", "Wait until all that is committed is archived")
	say(api.RouteStartJob, "startJob", "Queue a backup or a restore test")
	say(api.RouteJobs, "listJobs", "The latest backups and restore tests, newest first", service)
	say(api.RouteJob, "getJob", "A backup or a restore test")
	say(api.RouteCancelJob, "cancelJob", "Stop a backup or a restore test")
	say(api.RouteLost, "getLost", "What failovers have left behind")
	say(api.RouteLostTransactions, "readLostTransactions", "A part of a loss's transactions as JSON lines, empty at the end")
	say(api.RouteLostCheckedRows, "readCheckedLostRows", "Some of a loss's rows, with the keys marked that the primary has used again")
	say(api.RouteLostRows, "readLostRows", "A part of a loss's rows as JSON lines, empty at the end")
	say(api.RouteRemoveKept, "removeKept", "Delete data directories that nodes have set aside")
	say(api.RouteCredentials, "listCredentials", "The operators and viewers")
	say(api.RouteRecordCredential, "recordCredential", "Record a certificate that the admin has signed")
	say(api.RouteRevokeCredential, "revokeCredential", "Revoke a person's credentials")
	return words
}

// peoplesRoutes takes the place of the server's mux, and keeps what is not for members alone.
type peoplesRoutes []api.Operation

func (p *peoplesRoutes) Handle(_ string, handler http.Handler) {
	if o := handler.(api.Operation); o.Route.Roles == nil || o.Route.Allows(model.RoleAdmin) {
		*p = append(*p, o)
	}
}

func TestGeneratedOpenAPIFileHasTheRoutesThatAreServed(t *testing.T) {
	var served peoplesRoutes
	newDesk(t).api.Routes(&served)
	words, table := routeWords(), "| Route | Least role | Does |\n|---|---|---|\n"
	if len(words) > len(served) {
		t.Error("routeWords has a route that is not served")
	}
	slices.SortStableFunc(served, func(a, b api.Operation) int { return strings.Compare(a.Route.Path, b.Route.Path) })
	for _, o := range served {
		if words[o.Route.Pattern()].ID == "" {
			t.Fatalf("%s is served; add it to routeWords, and run make generate", o.Route.Pattern())
		} else if o.Out != nil {
			table += "| `" + o.Route.Pattern() + "` | " + string(o.Route.Roles[0]) + " | " + words[o.Route.Pattern()].Summary + " |\n"
		}
	}
	generated.File(t, openAPIFile, apitest.Document(t, "../..", served, words))
	generated.Part(t, "../../docs/api.md", "routes", table)
}

// contract also has every reply of FuzzRequests held to it.
var contract = sync.OnceValues(func() (*apitest.Contract, error) { return apitest.Load(openAPIFile) })

func (k *desk) keepsContract(route api.Route, body []byte, reply *httptest.ResponseRecorder) error {
	file, err := contract()
	if request := httptest.NewRequest(route.Method, route.Path, nil); err == nil && file.Has(request) {
		return file.Check(request, body, reply.Result())
	}
	return err
}

func TestEveryRouteOfTheOpenAPIFileAnswersAsItSays(t *testing.T) {
	file, err := contract()
	if err != nil {
		t.Fatal(err)
	}
	first := newDesk(t)
	first.call("admin", api.RouteSwitchover.With("orders"), nil)
	names := strings.NewReplacer("{service}", "orders", "{id}", "1", "{drill}", "rehearse", "{region}", "a", "{place}", "a", "{name}",
		"operator", "{channel}", "pager")
	for _, documented := range file.Routes {
		k, route := first.copy(t), api.Route{Method: documented.Method, Path: names.Replace(documented.Path)}
		if err := k.keepsContract(route, nil, k.call("admin", route, nil)); err != nil {
			t.Errorf("%s: %v", route.Pattern(), err)
		}
	}
	wrong := httptest.NewRecorder()
	api.Reply(wrong, map[string]int{"leader": 1}, nil)
	if first.keepsContract(api.RouteStatus, nil, wrong) == nil {
		t.Error("the file allows a status that is nothing like one")
	}
}

func TestEveryQueryParameterIsInTheOpenAPIFile(t *testing.T) {
	documented := map[string]bool{}
	for _, words := range routeWords() {
		for _, parameter := range words.Query {
			documented[parameter.Name] = true
		}
	}
	files, _ := filepath.Glob("*/*.go")
	for _, name := range slices.DeleteFunc(files, func(name string) bool { return name == "membership/handlers.go" }) {
		code, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, read := range regexp.MustCompile(`(?:query|Query\(\))\.Get\("(\w+)"\)`).FindAllSubmatch(code, -1) {
			if !documented[string(read[1])] {
				t.Errorf("%s reads the parameter %s; add it to routeWords", name, read[1])
			}
		}
	}
}
