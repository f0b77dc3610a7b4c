package commands

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/testkit/fuzztest"
)

var words = append(strings.Fields(`orders web db1 db2 db3 s1 s2 a b c main pager first 7001 revoke fence promote ask approval
	running done failed succeeded rolled-back switchover replace restart evacuation drill backup test restore unheard-of`), "")

// aimed returns an empty command of a kind, but for naming what the state is at.
func aimed(kind string, s *state.State) Command {
	command := reflect.New(reflect.TypeOf(byName[kind])).Elem()
	for name, value := range map[string]reflect.Value{
		"Service": reflect.ValueOf("orders"), "Node": reflect.ValueOf("db2"), "Epoch": reflect.ValueOf(s.Service("orders").Epoch),
		"Run": reflect.ValueOf(model.RunID(len(s.Runs))), "Job": reflect.ValueOf(model.JobID(len(s.Jobs))),
	} {
		if field := command.FieldByName(name); field.IsValid() && field.Kind() == value.Kind() {
			field.Set(value.Convert(field.Type()))
		}
	}
	return command.Interface().(Command)
}

// Every server applies every entry, and again after a restart, so an entry that
// panics or that two servers read differently would be the end of the cluster.
func FuzzCommands(f *testing.F) {
	kinds, history, past := slices.Sorted(maps.Keys(byName)), slices.Concat(withPager(), everyCommand()[len(setUp()):]), []*state.State{new(state.State)}
	for i, command := range history {
		next, err := Apply(past[i], uint64(i+1), entryAt(uint64(i+1), command))
		if err != nil {
			f.Fatal(err)
		}
		past = append(past, next)
	}
	fuzztest.Run(f, 60, func(t *testing.T, d *fuzztest.Dice) {
		at := d.Roll(len(history))
		s := past[at]
		for range 1 + d.Roll(8) {
			command := history[at%len(history)]
			if d.Roll(2) == 0 {
				at++
			} else {
				command = aimed(fuzztest.Pick(d, kinds...), s)
			}
			// What cannot be encoded never reaches the log.
			if data, err := entryAt(s.Index+1, fuzztest.Spoil(d, command, words)).Encode(); err == nil {
				t.Logf("%s", data)
				s = applyEverywhere(t, s, data)
			}
		}
	})
}

// applyEverywhere applies an entry on a server that has run all along, and on one that starts from a snapshot.
func applyEverywhere(t *testing.T, s *state.State, data []byte) *state.State {
	restored := func(s *state.State) *state.State {
		again, err := DecodeSnapshot([]byte(encoded(t, *s)))
		if err != nil {
			t.Fatal(err)
		}
		return again
	}
	before := encoded(t, *s)
	apply := func(to *state.State) (*state.State, error) {
		entry, err := DecodeEntry(data)
		if err != nil {
			t.Fatal(err)
		}
		return Apply(to, to.Index+1, entry)
	}
	other, _ := apply(restored(s))
	next, refusal := apply(s)
	unchanged := *s
	unchanged.Index++
	switch {
	case encoded(t, *s) != before:
		t.Fatal("the earlier state was modified")
	// A second snapshot takes away the difference between an empty map and none.
	case encoded(t, *restored(next)) != encoded(t, *restored(other)):
		t.Fatalf("the servers differ:\n%s\n%s", encoded(t, *next), encoded(t, *other))
	case refusal != nil && (model.CodeOf(refusal) == model.CodeInternal || !reflect.DeepEqual(*next, unchanged)):
		t.Fatalf("the refusal %q has no code, or changed the state", refusal)
	}
	for name, old := range s.Services {
		now := next.Service(name)
		if now.Epoch < old.Epoch || now.Revoked < old.Revoked || (now.Holder != old.Holder && now.Epoch == old.Epoch) {
			t.Fatalf("%s went from\n%+v to\n%+v", name, old, now)
		}
	}
	return next
}
