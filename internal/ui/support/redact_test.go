package support

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/platform/fields"
	"github.com/failoverd/failoverd/internal/platform/logs"
)

func TestSentencesEndWhereTheyQuote(t *testing.T) {
	for text, want := range map[string]string{
		"db2 last heard from db1 at 03:12:07 UTC":                                  "db2 last heard from db1 at 03:12:07 UTC",
		"protected: the database's records name db2":                               "protected: the database's records name db2",
		`hook /hooks/scale: exit status 3: "token s3cret"`:                         "hook /hooks/scale [removed; exit status 3]",
		`the hook room printed "s3cret"; expected a whole number`:                  "the hook room printed [removed]",
		"webhook https://s3cret.example.com/s3cret answered 502 Bad Gateway":       "webhook https [removed; answered 502]",
		"ERROR: duplicate key (card)=(s3cret) (SQLSTATE 23505)":                    "ERROR [removed; SQLSTATE 23505]",
		"degraded: PostgreSQL rejects these hba lines: host ldapbindpasswd=s3cret": "degraded: PostgreSQL rejects these hba lines [removed]",
		"it gave 's3cret'":  "it gave [removed]",
		"two lines\ns3cret": "two lines [removed]",
	} {
		if got := logs.OwnWords(text); got != want || logs.OwnWords(got) != got {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestNothingThatAUserWritesFreelyOutlastsRedaction(t *testing.T) {
	file, err := os.ReadFile("../../config/testdata/every-key.yaml")
	if err != nil {
		t.Fatal(err)
	}
	topology, err := config.Parse("every-key.yaml", file)
	if err != nil {
		t.Fatal(err)
	}
	planted := map[string]int{}
	fields.Rewrite(&topology, func(text fields.Text) string {
		switch text.Key {
		case "url", "urls", "http", "endpoint", "toxiproxy":
			if !text.Typed {
				text.Value = "https://s3cret.example.com/s3cret?key=s3cret#s3cret"
			}
		case "args", "sql", "body", "message", "hba", "query", "parameters", "external_id":
			text.Value = "s3cret"
		default:
			return text.Value
		}
		planted[text.Key]++
		return text.Value
	})
	topology.Services["orders"].Database.Parameters["app.pin"] = "73737373"
	topology.Services["orders"].Database.Parameters["work_mem"] = "64MB"
	text, err := json.Marshal(redact(topology))
	if got := string(text); err != nil || len(planted) != 13 || strings.Contains(got, "s3cret") || strings.Contains(got, "73737373") {
		t.Errorf("planted %v, and got %s, %v", planted, got, err)
	}
	for _, kept := range []string{`"work_mem":"64MB"`, `"data_dir":"/srv/db1"`, `"address":"127.0.1.1:7400"`,
		`"run":"power-off"`, `"secret_env":"SLACK"`} {
		if !strings.Contains(string(text), kept) {
			t.Errorf("%s is gone", kept)
		}
	}
}

func TestAFieldThatNobodyHasListedIsRemoved(t *testing.T) {
	type later struct {
		Headers map[string][]string `json:"headers"`
	}
	if got := redact(&later{map[string][]string{"Authorization": {"s3cret"}}}); got.Headers["Authorization"][0] != removed {
		t.Errorf("got %v", got)
	}
}
