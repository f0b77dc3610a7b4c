package server

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/summary"
)

func TestTheServerAppliesARiskOnlyWithItsOwnConsentAndRecordsThat(t *testing.T) {
	k := newDesk(t)
	risky := strings.NewReplacer("    backup: {repositories: [main]}\n", "",
		"database:\n", "database:\n      parameters: {fsync: N}\n").Replace(deskTopology)
	apply := func(file string, request api.ApplyRequest, status int, phrase string) {
		t.Helper()
		request.FileName, request.File = "f.yaml", []byte(file)
		body, _ := json.Marshal(request)
		if reply := k.call("admin", api.RouteApply, body); reply.Code != status || !strings.Contains(reply.Body.String(), phrase) {
			t.Fatalf("got %d %s, want %d with %q", reply.Code, reply.Body, status, phrase)
		}
	}
	before, both := k.store.Get(), []summary.Consent{summary.BackupLoss, summary.CorruptionRisk}
	apply(risky, api.ApplyRequest{DryRun: true}, http.StatusOK, `"consent":"backup-loss"`)
	apply(risky, api.ApplyRequest{}, http.StatusUnprocessableEntity, "drctl apply -f FILE --accept-corruption-risk --accept-backup-loss")
	apply(risky, api.ApplyRequest{Accept: both[:1]}, http.StatusUnprocessableEntity, "turns fsync off")
	apply(risky, api.ApplyRequest{Accept: both[1:]}, http.StatusUnprocessableEntity, "no longer backed up")
	if k.store.Get() != before {
		t.Fatal("something was proposed")
	}

	apply(risky, api.ApplyRequest{Accept: both}, http.StatusOK, `"applied":true`)
	events := k.store.Get().Events
	last := events[len(events)-1]
	for _, want := range []string{
		"--accept-corruption-risk: orders turns fsync off", "--accept-backup-loss: orders is no longer backed up",
	} {
		if !strings.Contains(last.Message, want) || last.By != "admin:admin" {
			t.Errorf("the event %+v lacks %q, or who it was", last, want)
		}
	}
	apply(strings.Replace(risky, "fsync: N", "fsync: off, work_mem: 8MB", 1), api.ApplyRequest{}, http.StatusOK, `"applied":true`)
}
