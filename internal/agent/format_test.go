package agent

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/platform/durable"
	"github.com/failoverd/failoverd/internal/testkit/formattest"
)

func TestAPrimaryTakesItsEpochUpFromFormat1Files(t *testing.T) {
	n := &node{dir: nodedir.Dir{Path: formattest.Copy(t, "agent")}, name: "db2"}
	state := n.dir.StateDir()
	n.assignments = &assignments{file: filepath.Join(state, nodedir.AssignmentFile)}
	a := formattest.Record(t, state+"/assignment.json", func() (model.Assignment, error) {
		_, err := n.assignments.load()
		return n.assignments.Get(), err
	})
	n.member = formattest.Record(t, state+"/member.json", func() (lease.Member, error) {
		member, _, err := lease.LoadMember(state)
		return member, err
	})
	var tenure *tenure
	formattest.Record(t, state+"/gave-up.json", func() (_ fencing.Epoch, err error) {
		tenure, err = newTenure(n)
		return tenure.standing.Get().gaveUp, err
	})
	if !tenure.holds(a) || a.Epoch != 4 || a.Terms.Lease != 5*time.Second {
		t.Errorf("db2 does not hold epoch 4 under a lease of 5s: %+v", a)
	}
	if a.Epoch, a.Revoked = 3, 0; tenure.holds(a) {
		t.Error("it would take up the epoch that it gave up")
	}
}

func TestFormat1CustodyStillOpens(t *testing.T) {
	n := &node{dir: nodedir.Dir{Path: formattest.Copy(t, "agent")}}
	file := n.dir.StateDir() + "/custody.json"
	var a model.Assignment
	load := func() (custodyRecord, error) { return n.loadCustody(a) }
	a.Ownership.Adopted = 5
	if adopted := formattest.Record(t, file, load); !adopted.Taken {
		t.Errorf("after an adoption: %+v", adopted)
	}
	if err := os.Rename(n.dir.Path+"/custody-released.json", file); err != nil {
		t.Fatal(err)
	}
	a.Ownership.Adopted = 0
	if released := formattest.Record(t, file, load); released.Released != 4 {
		t.Errorf("after a release: %+v", released)
	}
}

func TestFormat1OfTheLastGoodConfigurationStillOpens(t *testing.T) {
	file := formattest.Copy(t, "agent") + "/state/last-started.json"
	record := formattest.Record(t, file, func() (lastStarted, error) {
		record, _, err := durable.Load[lastStarted](file, lastStartedFormat)
		return record, err
	})
	if record.Good.Auto["work_mem"] != "5MB" || !record.Fallback.Auto {
		t.Errorf("it is %+v", record)
	}
}

func TestFormat1OfTheVolumesStillOpens(t *testing.T) {
	d := database{dir: nodedir.Dir{Path: formattest.Copy(t, "agent")}}
	record := formattest.Record(t, d.volumesFile(), func() (volumes, error) {
		record, _, err := durable.Load[volumes](d.volumesFile(), volumesFormat)
		return record, err
	})
	if record.DataDir != "/srv/pg/db2" || len(record.Mounted) != 2 {
		t.Errorf("it is %+v", record)
	}
}
