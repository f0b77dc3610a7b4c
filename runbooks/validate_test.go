package runbooks

import (
	"encoding/json"
	"testing"
	"time"
)

func TestValidate(t *testing.T) {
	step := func(kind Kind, needs ...Kind) Step { return builtin(kind, needs...) }
	const unfenced = `runbook "r": step "promote" must come after a fence`
	for name, test := range map[string]struct {
		steps []Step
		want  string
	}{
		"failover":               {Failover().Steps, ""},
		"indirect fence":         {[]Step{step(Revoke), step(Fence, Revoke), step(Scale, Fence), step(Promote, Scale)}, ""},
		"unknown need":           {[]Step{step(DNS, Scale)}, `runbook "r": step "dns" needs the unknown step "scale"`},
		"duplicate":              {[]Step{step(DNS), step(DNS)}, `runbook "r": step "dns" is defined twice`},
		"unknown kind":           {[]Step{step("pray")}, `runbook "r": step "pray" has the unknown kind "pray"`},
		"no deadline":            {[]Step{{ID: "dns", Kind: DNS}}, `runbook "r": step "dns" has no deadline`},
		"no id":                  {[]Step{{Kind: DNS, Deadline: 1}}, `runbook "r": step "" has no id`},
		"promote beside a fence": {[]Step{step(Revoke), step(Fence, Revoke), step(Promote, Revoke)}, unfenced},
		"fence alone":            {[]Step{step(Fence), step(Promote, Fence)}, ""},
		"fence that may fail": {
			[]Step{{ID: "fence", Kind: Fence, Deadline: 1, OnFailure: Continue}},
			`runbook "r": step "fence" cannot have on_failure: continue, since a run cannot go on without its fence`,
		},
		"cycle": {
			[]Step{step(DNS, Scale), step(Scale, DNS), step(Verify, DNS)},
			"runbook \"r\": step \"dns\" needs itself through a cycle\nrunbook \"r\": step \"scale\" needs itself through a cycle",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := ""
			if err := (Runbook{Name: "r", Steps: test.steps}).Validate(); err != nil {
				got = err.Error()
			}
			if got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestStoredFormats(t *testing.T) {
	book, _ := json.Marshal(Runbook{Name: "r", Steps: []Step{{ID: "fence", Kind: Fence, Needs: []StepID{"revoke"}, Deadline: time.Second}}})
	if want := `{"name":"r","steps":[{"id":"fence","kind":"fence","needs":["revoke"],"deadline_nanoseconds":1000000000}]}`; string(book) != want {
		t.Errorf("got %s, want %s", book, want)
	}
	progress, _ := json.Marshal(Progress{Status: Running, Started: time.Unix(0, 0).UTC(), Attempts: 2, Detail: "d"})
	if want := `{"status":"running","started":"1970-01-01T00:00:00Z","attempts":2,"detail":"d"}`; string(progress) != want {
		t.Errorf("got %s, want %s", progress, want)
	}
}
