// Package commands has every change to the replicated state. It is pure, and it is where the invariants
// are enforced: whatever a leader proposes, a command that would break one is refused as it is applied.
//
// The JSON of every command is a stored format.
package commands

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/state"
)

// Format is the version of the log's entries and of snapshots.
const Format = 1

// Command is one change to the state. A leader may not know whether its
// proposal was committed, so each is harmless or refused the second time.
type Command interface {
	apply(*edit) error
}

// byName names every command in the log. A name is for good.
var byName = map[string]Command{
	"abort-run":          AbortRun{},
	"activate":           Activate{},
	"admit":              Admit{},
	"adopt":              Adopt{},
	"advance-drill":      AdvanceDrill{},
	"announce-fencer":    AnnounceFencer{},
	"approve":            Approve{},
	"bootstrap":          Bootstrap{},
	"certificate-alerts": CertificateAlerts{},
	"change-terms":       ChangeTerms{},
	"clear-scratch":      ClearScratch{},
	"confirm-fencer":     ConfirmFencer{},
	"delivered":          Delivered{},
	"diverge":            Diverge{},
	"drain":              Drain{},
	"drop-regions":       DropRegions{},
	"end-job":            EndJob{},
	"end-run":            EndRun{},
	"fence":              Fence{},
	"find-backups":       FindBackups{},
	"first-write":        FirstWrite{},
	"gather":             FollowDonor{},
	"grant":              Grant{},
	"hand-over":          HandOver{},
	"identify":           Identify{},
	"lossless":           Lossless{},
	"managed-write":      ManagedWrite{},
	"note":               NoteState{},
	"notify":             Notify{},
	"pause":              Pause{},
	"plan-scratch":       PlanScratch{},
	"point-database":     PointDatabase{},
	"publish":            Publish{},
	"record-credential":  RecordCredential{},
	"record-loss":        RecordLoss{},
	"record-step":        RecordStep{},
	"rejoin":             Rejoin{},
	"release":            Release{},
	"release-capacity":   ReleaseCapacity{},
	"remove-kept":        RemoveKept{},
	"restored":           Restored{},
	"retry-run":          RetryRun{},
	"return-region":      ReturnRegion{},
	"revoke":             Revoke{},
	"revoke-credential":  RevokeCredential{},
	"sample-capacity":    SampleCapacity{},
	"save-capacity":      SaveCapacity{},
	"schedule":           Schedule{},
	"set-alerts":         SetAlerts{},
	"set-cold":           SetCold{},
	"set-outage":         SetOutage{},
	"set-readiness":      SetReadiness{},
	"set-sync":           SetSync{},
	"set-topology":       SetTopology{},
	"settle-terms":       SettleTerms{},
	"skip-drill":         SkipDrill{},
	"start-drill":        StartDrill{},
	"start-job":          StartJob{},
	"start-run":          StartRun{},
	"suspend-lease":      SuspendLease{},
	"yield":              AcceptSeizure{},
}

// Entry is a command with the time and the name of whoever proposed it.
type Entry struct {
	At      time.Time
	By      string
	Command Command
}

type storedEntry struct {
	Format int             `json:"format"`
	Kind   string          `json:"kind"`
	At     time.Time       `json:"at"`
	By     string          `json:"by,omitempty"`
	Body   json.RawMessage `json:"body"`
}

// Encode returns the entry as the log stores it.
func (entry Entry) Encode() ([]byte, error) {
	body, err := json.Marshal(entry.Command)
	if err != nil {
		return nil, err
	}
	for kind, command := range byName {
		if reflect.TypeOf(command) == reflect.TypeOf(entry.Command) {
			return json.Marshal(storedEntry{Format, kind, entry.At.UTC(), entry.By, body})
		}
	}
	return nil, fmt.Errorf("the command %T has no name in the log", entry.Command)
}

// DecodeEntry reads an entry of the log. A server that cannot must stop:
// skipping the entry would leave it with a state of its own.
func DecodeEntry(data []byte) (Entry, error) {
	var stored storedEntry
	if err := json.Unmarshal(data, &stored); err != nil {
		return Entry{}, fmt.Errorf("an entry of the Raft log is damaged: %w", err)
	}
	example, known := byName[stored.Kind]
	if stored.Format != Format || !known {
		return Entry{}, fmt.Errorf("the Raft log has a %q entry of format %d, which a later release wrote; upgrade this server",
			stored.Kind, stored.Format)
	}
	command := reflect.New(reflect.TypeOf(example))
	if err := json.Unmarshal(stored.Body, command.Interface()); err != nil {
		return Entry{}, fmt.Errorf("a %q entry of the Raft log is damaged: %w", stored.Kind, err)
	}
	return Entry{stored.At, stored.By, command.Elem().Interface().(Command)}, nil
}

// Apply returns the state after the entry at an index. If the command is
// refused, only the index moves.
func Apply(s *state.State, index uint64, entry Entry) (*state.State, error) {
	e := newEdit(s, index, entry.At, entry.By)
	if err := entry.Command.apply(e); err != nil {
		unchanged := *s
		unchanged.Index = index
		return &unchanged, err
	}
	// Not a pointer into the edit, which would keep every earlier state alive.
	return new(e.State), nil
}

type snapshot struct {
	Format int          `json:"format"`
	State  *state.State `json:"state"`
}

// EncodeSnapshot returns a snapshot of the state.
func EncodeSnapshot(s *state.State) ([]byte, error) { return json.Marshal(snapshot{Format, s}) }

// DecodeSnapshot reads a snapshot.
func DecodeSnapshot(data []byte) (*state.State, error) {
	var stored snapshot
	err := json.Unmarshal(data, &stored)
	if stored.Format > Format {
		return nil, fmt.Errorf("the snapshot has format %d, which a later release wrote; upgrade this server", stored.Format)
	}
	if err == nil && (stored.Format < 1 || stored.State == nil) {
		err = errors.New("it has no format or no state")
	}
	if err == nil && (slices.Contains(stored.State.Runs, nil) || slices.Contains(stored.State.Events, nil) ||
		slices.Contains(stored.State.OlderEvents, nil) || slices.Contains(slices.Collect(maps.Values(stored.State.Services)), nil)) {
		err = errors.New("a run, an event or a service is null")
	}
	if err != nil {
		return nil, fmt.Errorf("the snapshot is damaged: %w", err)
	}
	return stored.State, nil
}
