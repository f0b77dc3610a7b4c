package commands

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/runbooks"
)

var (
	db1 = model.Placement{Node: "db1", Region: "a"}
	db2 = model.Placement{Node: "db2", Region: "b"}
	db3 = model.Placement{Node: "db3", Region: "c"}
)

func topology() model.Topology {
	return model.Topology{
		Cluster: "test",
		Regions: map[model.RegionName]model.Region{"a": {}, "b": {}, "c": {}},
		Servers: map[model.MemberName]model.Server{"s1": {Region: "a"}, "s2": {Region: "b"}, "s3": {Region: "c"}},
		Services: map[model.ServiceName]model.Service{
			"orders": {Home: "a", Failover: model.Failover{Lease: model.Duration(5 * time.Second)}, Database: &model.Database{
				Nodes: map[model.MemberName]model.Node{"db1": {Region: "a"}, "db2": {Region: "b"}, "db3": {Region: "c"}},
			}, Backup: &model.Backup{Repositories: []model.RepositoryName{"main"}}},
			"web": {Home: "a"},
		},
	}
}

func terms(version fencing.TermsVersion, standbys ...model.MemberName) fencing.Terms {
	return fencing.Terms{Version: version, Servers: topology().ServerNames(), Standbys: standbys, Lease: 5 * time.Second}
}

func startRun(epoch fencing.Epoch) StartRun {
	return StartRun{
		Run: state.Run{
			Service: "orders", Epoch: epoch, Runbook: runbooks.Failover(), Intent: state.Intent{Automatic: true}, From: db1, Planned: db2, Reason: "lost",
		},
	}
}

func fence(epoch fencing.Epoch, by ...model.MemberName) Fence {
	return Fence{"orders", fencing.Proof{Epoch: epoch, Confirmed: by}}
}

func promote(run model.RunID, epoch fencing.Epoch, to model.Placement) Grant {
	return Grant{Service: "orders", Epoch: epoch, To: to, Run: run, Replayed: wal.Position{Timeline: 1, LSN: 100}}
}

// setUp leaves db1 writing in epoch 1, with db2 and db3 in its terms.
func setUp() []Command {
	return []Command{
		Admit{"s1", "first"}, SetTopology{Topology: topology(), Changes: []string{"+ orders"}},
		Bootstrap{"orders", "db1"}, Identify{"orders", "7001"}, FirstWrite{"orders", 1, wal.Lineage{{Timeline: 1}}},
		ChangeTerms{"orders", 1, terms(2, "db2", "db3")}, SettleTerms{Service: "orders", Epoch: 1, Version: 2},
	}
}

// everyCommand is a history that ends with db2 writing in epoch 2.
func everyCommand() []Command {
	grant := promote(1, 1, db2)
	grant.LossBound = new(model.Duration(1500 * time.Millisecond))
	return append(setUp(),
		NoteState{"orders", "protected", "db2 streams"}, startRun(1), Revoke{1},
		RecordStep{1, "revoke", runbooks.Progress{Status: runbooks.Done, Attempts: 1}}, fence(1, "s2", "s3", "db2"), grant,
		RecordStep{1, "scale", runbooks.Progress{Status: runbooks.Failed, Detail: "no capacity"}},
		EndRun{1, model.RunFailed, "no capacity"}, RetryRun{1},
		FirstWrite{"orders", 2, wal.Lineage{{Timeline: 1}, {Timeline: 2, LSN: 100}}},
		PointDatabase{"orders", 2}, Activate{"orders", 2, "b"}, EndRun{1, model.RunSucceeded, ""},
		Diverge{"orders", 2, "db3", wal.Position{Timeline: 1, LSN: 200}}, Rejoin{"orders", 2, "db1", false}, Pause{"orders", true, "repairs"},
		startBackup("token"), EndJob{Job: 1, Outcome: backedUp},
		SetAlerts{Service: "orders", Alerts: []state.Alert{{Key: "late", Message: "late: by an hour"}}},
	)
}

// story applies commands, and checks at each that the earlier state is
// untouched and that a refusal moves only the index.
type story struct {
	t *testing.T
	*state.State
}

func newStory(t *testing.T, commands ...Command) *story {
	s := &story{t, new(state.State)}
	s.do(commands...)
	return s
}

func encoded(t *testing.T, s state.State) string {
	t.Helper()
	data, err := EncodeSnapshot(&s)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func entryAt(index uint64, command Command) Entry {
	return Entry{time.Unix(1_800_000_000+int64(index), 0).UTC(), "server:s1", command}
}

func (s *story) try(command Command) error {
	s.t.Helper()
	roundTrip(s.t, command)
	before := encoded(s.t, *s.State)
	next, err := Apply(s.State, s.Index+1, entryAt(s.Index+1, command))
	if encoded(s.t, *s.State) != before {
		s.t.Fatalf("%T modified the earlier state", command)
	}
	unchanged := *s.State
	unchanged.Index++
	if next.Index != unchanged.Index || (err != nil && !reflect.DeepEqual(*next, unchanged)) {
		s.t.Fatalf("%T gave %v and the state %+v", command, err, next)
	}
	s.State = next
	return err
}

func (s *story) do(commands ...Command) {
	s.t.Helper()
	for _, command := range commands {
		if err := s.try(command); err != nil {
			s.t.Fatalf("%T: %v", command, err)
		}
	}
}

func (s *story) refuses(command Command, why string) {
	s.t.Helper()
	if err := s.try(command); err == nil || !strings.Contains(err.Error(), why) {
		s.t.Fatalf("%T: got %v, want a refusal with %q", command, err, why)
	}
}

func (s *story) holds(node model.MemberName, epoch fencing.Epoch, timeline wal.Timeline) {
	s.t.Helper()
	if got := s.Service("orders"); got.Holder != node || got.Epoch != epoch || got.Lineage.Current() != timeline {
		s.t.Fatalf("got %+v, want %s in epoch %d on timeline %d", got, node, epoch, timeline)
	}
}
