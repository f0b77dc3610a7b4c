package leaseholder

import (
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// Assignments holds the newest assignment. One is on disk before anything acts
// on it, so a restart never goes back to terms that the agent has left.
type Assignments struct {
	watch.Value[model.Assignment]
	disk   Disk
	saving watch.Mutex
}

// NewAssignments starts with none.
func NewAssignments(disk Disk) *Assignments {
	return &Assignments{disk: disk, saving: watch.NewMutex()}
}

// Load reads the saved assignment, and reports whether there is one.
func (a *Assignments) Load() (bool, error) {
	saved, found, err := a.disk.LoadAssignment()
	a.Set(saved)
	return found, err
}

// Replace saves what choose makes of the present assignment, unless that is nil. No other comes in between.
func (a *Assignments) Replace(choose func(present model.Assignment) (*model.Assignment, error)) (replaced bool, err error) {
	a.saving.Lock()
	defer a.saving.Unlock()
	next, err := choose(a.Get())
	if err != nil || next == nil {
		return false, err
	}
	if err := a.disk.SaveAssignment(*next); err != nil {
		return false, err
	}
	a.Set(*next)
	return true, nil
}

// Accept takes a server's assignment unless a newer one has come: a server that
// lags, or that is replaying its log, may offer an old one.
func (a *Assignments) Accept(next model.Assignment, grantor *lease.Grantor) (accepted bool, err error) {
	return a.Replace(func(own model.Assignment) (*model.Assignment, error) {
		if next.Version <= own.Version {
			return nil, nil
		}
		if next.Epoch < own.Epoch {
			return nil, model.Errorf(model.CodeConflict,
				"the server has %s in epoch %d, and this node is in %d", next.Service, next.Epoch, own.Epoch)
		}
		grantor.Configure(next.Service, next.Granting)
		return &next, nil
	})
}
