package server

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/testkit/fuzztest"
)

var words = append(strings.Fields(`orders web db1 db2 db3 s1 s2 a b c main careful switchover failover rehearse move
	0 1 2 -1 18446744073709551616
	rpo cooldown pause residency backup test restore operator viewer admin primary standby cold failed stopped up down 7001 .. %s`),
	"", "\x1b[2J\n", strings.Repeat("long", 5000))

// attempt sends a request that is right, or was until the dice spoilt it.
type attempt func(*desk, *fuzztest.Dice)

func spoilt[In any](who model.MemberName, route api.Route, name string, body func(*desk) In) attempt {
	return func(k *desk, d *fuzztest.Dice) {
		route := filled(route, fuzztest.Pick(d, name, name, name, fuzztest.Pick(d, words...)))
		data, err := json.Marshal(fuzztest.Spoil(d, body(k), words))
		if err != nil {
			k.t.Fatal(err)
		}
		k.check(who, route, data)
	}
}

func asked[In any](route api.Route, name string, body In) attempt {
	return spoilt("admin", route, name, func(*desk) In { return body })
}

func read(route api.Route, name string) attempt {
	return func(k *desk, d *fuzztest.Dice) {
		query := url.Values{fuzztest.Pick(d, "service", "after", "limit", "from", "to"): {fuzztest.Pick(d, words...)}}
		asked(route, name, api.Empty{})(k, d)
		k.check("viewer", filled(route, name).Query(query), nil)
	}
}

func filled(route api.Route, name string) api.Route {
	if !strings.Contains(route.Path, "{") {
		return route
	}
	return route.With(name)
}

func attempts() []attempt {
	why := model.RunRequest{Reason: "why"}
	all := []attempt{
		asked(api.RouteFailover, "orders", model.FailoverRequest{
			To: "b", AcceptDataLoss: true, Override: []string{"cooldown"}, RunRequest: why,
		}),
		asked(api.RouteFailover, "web", model.FailoverRequest{}),
		asked(api.RouteSwitchover, "orders", api.SwitchoverRequest{To: "db2"}),
		asked(api.RouteUnschedule, "orders", api.Empty{}),
		asked(api.RouteRestart, "orders", why),
		asked(api.RouteReplace, "orders", api.ReplaceRequest{ToTime: time.Unix(1_600_000_000, 0)}),
		asked(api.RouteEvacuate, "a", api.EvacuateRequest{}),
		asked(api.RoutePause, "", api.PauseRequest{Service: "orders", Paused: true}),
		asked(api.RouteApply, "", api.ApplyRequest{FileName: "f.yaml", File: []byte(strings.Replace(deskTopology, "  web:", "  #", 1))}),
		asked(api.RouteApprove, "1", api.Decision{}), asked(api.RouteAbort, "1", api.Decision{}), asked(api.RouteRetry, "1", api.Empty{}),
		asked(api.RouteStartDrill, "rehearse", api.DrillRequest{}), asked(api.RouteStartDrill, "move", api.DrillRequest{}),
		asked(api.RouteStartJob, "orders", model.JobRequest{Kind: model.JobBackup}), asked(api.RouteCancelJob, "1", api.Empty{}),
		asked(api.RouteAdopt, "orders", api.OwnershipRequest{}), asked(api.RouteRelease, "orders", api.OwnershipRequest{}),
		asked(api.RouteLostCheckedRows, "orders", api.LostPart{Node: "db1"}),
		asked(api.RouteLostRows, "orders", api.LostPart{Node: "db1"}), asked(api.RouteTestChannel, "pager", api.Empty{}),
		asked(api.RouteRevokeCredential, "operator", api.Empty{}),
		asked(api.RouteRecordCredential, "", model.CredentialRequest{Credential: model.Credential{
			Name: "ana", Role: model.RoleViewer, Key: model.KeyID(strings.Repeat("0", 64)), Expires: time.Unix(2_000_000_000, 0),
		}}),
		read(api.RouteEvents, ""), read(api.RouteRuns, ""), read(api.RouteRun, "1"), read(api.RouteJobs, ""), read(api.RouteJob, "1"),
		read(api.RouteEvidence, ""), read(api.RouteDrills, ""), read(api.RouteRunbooks, ""), read(api.RouteReadiness, ""),
		read(api.RouteOverview, ""),
		read(api.RouteBackupPlan, "orders"), read(api.RouteLogs, "s1"), read(api.RouteLost, "orders"),
		spoilt("s2", api.RouteServerFacts, "", func(*desk) api.FactsOrder { return api.FactsOrder{Service: "orders", Target: "b"} }),
		spoilt("s2", api.RouteWorkload, "", func(*desk) api.WorkloadOrder { return api.WorkloadOrder{Service: "orders"} }),
		spoilt("s2", api.RouteWatch, "", func(*desk) api.WatchOrder { return api.WatchOrder{Run: 1, Start: true} }),
		spoilt("db1", api.RouteAdmit, "", func(*desk) api.AdmitRequest { return api.AdmitRequest{Incarnation: "second"} }),
	}
	// What members say feeds the leader's own loops, where a panic ends the process.
	for range 4 {
		for _, node := range deskNodes {
			all = append(all, spoilt(node, api.RouteReport, "", func(k *desk) model.Report { return k.wellReport(node) }))
		}
		all = append(all, spoilt(deskServers[len(all)%len(deskServers)], api.RouteObservation, "", (*desk).wellObservation))
	}
	return all
}

// check holds for any request.
func (k *desk) check(who model.MemberName, route api.Route, body []byte) {
	before := k.store.Get()
	reply := k.call(who, route, body)
	k.t.Logf("%s: %s %.100s %.1000s: %d %.300s", who, route.Method, route.Path, body, reply.Code, reply.Body)
	var failure model.Error
	var request model.RunRequest
	_ = json.Unmarshal(body, &request) // Only for dry_run, which not every body has.
	switch refused := reply.Code != http.StatusOK; {
	case reply.Header().Get("Content-Type") != "application/json":
		// The path is no route's.
	case !json.Valid(reply.Body.Bytes()):
		k.t.Fatal("the reply is not JSON")
	case refused &&
		(json.Unmarshal(reply.Body.Bytes(), &failure) != nil || failure.Message == "" || len(failure.Message) > api.MaxMessage+len("...")):
		k.t.Fatal("the error has no message, or a long one")
	case failure.Code == model.CodeInternal && !strings.Contains(failure.Message, errAlone.Error()) && route.Path != api.RouteWorkload.Path:
		k.t.Fatal("bad input is reported as a fault of the server")
	case (refused || request.DryRun) && encode(k.t, before) != encode(k.t, k.store.Get()):
		k.t.Fatal("a refusal or a dry run changed the state")
	}
	if err := k.keepsContract(route, body, reply); err != nil && reply.Header().Get("Content-Type") == "application/json" {
		k.t.Fatal(err)
	}
	k.decide()
	if status := k.call("viewer", api.RouteStatus, nil); status.Code != http.StatusOK || !json.Valid(status.Body.Bytes()) {
		k.t.Fatalf("the status is then %d %s", status.Code, status.Body)
	}
	encode(k.t, k.store.Get())
}

// encode leaves out the index, which also a refused entry moves.
func encode(t testing.TB, current *state.State) string {
	plain := *current
	plain.Index = 0
	data, err := commands.EncodeSnapshot(&plain)
	if err != nil {
		t.Fatalf("no snapshot can be taken: %v", err)
	}
	return string(data)
}

// FuzzRequests follows requests through the handler, the safety rules and the log into the state.
func FuzzRequests(f *testing.F) {
	first, all := newDesk(f), attempts()
	fuzztest.Run(f, 100, func(t *testing.T, d *fuzztest.Dice) {
		k := first.copy(t)
		for range 1 + d.Roll(6) {
			fuzztest.Pick(d, all...)(k, d)
		}
	})
}
