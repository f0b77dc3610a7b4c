package config

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/review"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// validator checks a file as an editor would.
func validator(t *testing.T) func(file []byte) error {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json",
		must.Get(jsonschema.UnmarshalJSON(bytes.NewReader(must.Get(shape.JSONSchema()))))); err != nil {
		t.Fatal(err)
	}
	schema := must.Get(compiler.Compile("schema.json"))
	return func(file []byte) error {
		var value any
		if err := yaml.Unmarshal(file, &value); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(value)
	}
}

func TestTheSchemaAcceptsGoodFiles(t *testing.T) {
	validate := validator(t)
	files := append(must.Get(filepath.Glob("../../examples/*.yaml")), "testdata/every-key.yaml", "starter.yaml")
	if len(files) < 7 {
		t.Fatalf("found only %v", files)
	}
	for _, file := range files {
		if err := validate(must.Get(os.ReadFile(file))); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestTheSchemaAndTheParserRefuseTypicalMistakes(t *testing.T) {
	validate, good := validator(t), string(must.Get(os.ReadFile("testdata/every-key.yaml")))
	for _, mistake := range [][2]string{
		{"cluster: every-key", ""},
		{"cluster: every-key", "cluster: Every_Key"},
		{"drills:", "drils:"},
		{`address: "127.0.3.1:7400"`, `host: "127.0.3.1:7400"`},
		{`address: "127.0.3.1:7400"`, `address: 127.0.3.1`},
		{"lease: 10s", "lease: 10"},
		{"lease: 10s", "lease: 10 seconds"},
		{"mode: approval", "mode: auto"},
		{"residency: [BR]\n", "residency: BR\n"},
		{"availability: 99.99%", "availability: 99.99"},
		{"data_dir: /srv/db2", "data_dir: db2"},
		{", data_dir: /srv/db2", ""},
		{"db2: {", "DB2: {"},
		{"driver: command, run: mail", "driver: command"},
		{"driver: slack, secret_env: SLACK", `driver: slack, secret_env: SLACK, url: "http://127.0.0.1:9"`},
		{"provider: builtin,", "run: dns,"},
		{"disk: {path: /srv/backups,", "disk: {"},
		{"target: primary,", "target: primary, targets: {a: 127.0.0.1, b: 127.0.0.2},"},
		{"weights: {a: 2", "weights: {a: 256"},
		{"take_over: true", "take_over: yes"},
		{"run: power-off", "run: /usr/bin/power-off"},
		{`url: "http://127.0.0.1:9/p"`, `url: "http://me:secret@127.0.0.1:9/p"`},
		{"      global_cluster: seats\n", ""},
		{"{kind: promote}", "{kind: promote, sql: select 1}"},
	} {
		if !strings.Contains(good, mistake[0]) {
			t.Fatalf("the file has no %q", mistake[0])
		}
		bad := []byte(strings.Replace(good, mistake[0], mistake[1], 1))
		if _, err := Parse("bad", bad); err == nil || validate(bad) == nil {
			t.Errorf("%q for %q: the parser says %v, and the schema %v", mistake[1], mistake[0], err, validate(bad))
		}
	}
}

func TestTheStarterIsValidAlsoWithItsExamplesTurnedOn(t *testing.T) {
	for _, file := range []string{Starter, strings.ReplaceAll(Starter, "#> ", "")} {
		topology, err := Parse("starter", []byte(file))
		if err != nil || len(review.Warnings(topology)) > 0 {
			t.Errorf("got %v, and the warnings %q", err, review.Warnings(topology))
		}
		if err := validator(t)([]byte(file)); err != nil {
			t.Error(err)
		}
	}
}
