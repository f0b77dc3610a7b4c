package node

import (
	"testing"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/testkit/formattest"
)

func TestAPrimaryTakesItsEpochUpFromFormat1Files(t *testing.T) {
	state := nodedir.Dir{Path: formattest.Copy(t, "agent")}.StateDir()
	a := formattest.Record(t, state+"/assignment.json", func() (model.Assignment, error) {
		a, _, err := Files(state).LoadAssignment()
		return a, err
	})
	member := formattest.Record(t, state+"/member.json", func() (lease.Member, error) {
		member, _, err := lease.LoadMember(state)
		return member, err
	})
	var holder *leaseholder.Holder
	formattest.Record(t, state+"/gave-up.json", func() (_ fencing.Epoch, err error) {
		holder, err = leaseholder.New(leaseholder.World{Name: "db2", Member: member, Disk: Files(state)})
		return holder.GaveUp(), err
	})
	if !holder.Holds(a) || a.Epoch != 4 || a.Terms.Lease != 5*time.Second {
		t.Errorf("db2 does not hold epoch 4 under a lease of 5s: %+v", a)
	}
	if a.Epoch, a.Revoked = 3, 0; holder.Holds(a) {
		t.Error("it would take up the epoch that it gave up")
	}
}
