package commands

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/testkit/formattest"
)

// roundTrip is part of every story, so each command that a test uses must survive the log.
func roundTrip(t *testing.T, command Command) {
	t.Helper()
	want := entryAt(1, command)
	data, err := want.Encode()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := DecodeEntry(data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s is read as %+v, %v", data, got, err)
	}
}

func TestEveryCommandRoundTrips(t *testing.T) {
	for _, command := range slices.AppendSeq(everyCommand(), maps.Values(byName)) {
		roundTrip(t, command)
	}
}

func TestLaterFormatsAndDamageAreRefused(t *testing.T) {
	for data, want := range map[string]string{
		`{"format":2,"kind":"pause","body":{}}`:      "upgrade this server",
		`{"format":1,"kind":"unheard-of","body":{}}`: "upgrade this server",
		`{"format":1,"kind":"pause","body":[]}`:      "damaged",
		`{"format":1,`:                               "damaged",
	} {
		if _, err := DecodeEntry([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the entry %s gives %v", data, err)
		}
	}
	for data, want := range map[string]string{`{"format":2,"state":[]}`: "upgrade this server", `{"format":1,"state":[]}`: "damaged",
		``: "damaged"} {
		if _, err := DecodeSnapshot([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the snapshot %s gives %v", data, err)
		}
	}
}

// The fixtures are a stored format: never change them to make this test pass.
func TestFormat1LogAndSnapshotStillOpenAndAgree(t *testing.T) {
	log, err := os.ReadFile("testdata/format1-log.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	replayed := new(state.State)
	for line := range bytes.Lines(log) {
		entry, err := DecodeEntry(line)
		if err == nil {
			replayed, err = Apply(replayed, replayed.Index+1, entry)
		}
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
	}
	data, err := os.ReadFile("testdata/format1-snapshot.json")
	if err != nil {
		t.Fatal(err)
	}
	restored, err := DecodeSnapshot(data)
	if err != nil {
		t.Fatal(err)
	}
	(&story{t, restored}).holds("db2", 2, 2)
	// A later release may work out more from the same log, but nothing else.
	formattest.Holds(t, snapshot{Format, replayed}, []byte(encoded(t, *restored)))
	// A renamed key would be dropped from both alike.
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if err := strict.Decode(new(snapshot)); err != nil {
		t.Error(err)
	}
}
