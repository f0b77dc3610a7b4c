package commands

import (
	"fmt"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// SetSync names the standby that commits are to wait for, or none. No standby is
// lossless from here on, and only then does the holder learn of it.
type SetSync struct {
	Service model.ServiceName `json:"service"`
	Epoch   fencing.Epoch     `json:"epoch"`
	// IfVersion is that of the choice which it replaces.
	IfVersion uint64           `json:"if_version"`
	Node      model.MemberName `json:"node,omitempty"`
	Reason    string           `json:"reason"`
}

func (c SetSync) apply(e *edit) error {
	service, err := e.syncing(c.Service, c.Epoch, c.IfVersion)
	if err != nil {
		return err
	}
	service.Sync = model.SyncState{Node: c.Node, Version: e.Index}
	e.put(c.Service, service)
	e.record("sync", c.Service, c.Reason)
	return nil
}

// Lossless records that the synchronous standby has flushed past the point at
// which commits began to wait for it.
type Lossless struct {
	Service model.ServiceName `json:"service"`
	Epoch   fencing.Epoch     `json:"epoch"`
	Version uint64            `json:"version"`
}

func (c Lossless) apply(e *edit) error {
	service, err := e.syncing(c.Service, c.Epoch, c.Version)
	if err != nil || service.Sync.Lossless || service.Sync.Node == "" {
		return err
	}
	service.Sync.Lossless = true
	e.put(c.Service, service)
	message := fmt.Sprintf("%s has every acknowledged commit", service.Sync.Node)
	if !service.Unprotected.IsZero() {
		message = fmt.Sprintf("%s confirms commits; not protected: %s", service.Sync.Node, service.Unprotected)
	}
	e.record("sync", c.Service, message)
	return nil
}

// syncing refuses a revoked epoch, whose failover may already count on the standby.
func (e *edit) syncing(name model.ServiceName, epoch fencing.Epoch, version uint64) (state.Service, error) {
	service, err := e.service(name, epoch)
	switch {
	case err != nil:
	case service.IsRevoked():
		err = conflict("epoch %d of %s is revoked, so its synchronous standby cannot change", epoch, name)
	case service.Sync.Version != version:
		err = conflict("the synchronous standby of %s has changed meanwhile", name)
	}
	return service, err
}

// mustBeLossless reports whether a run may promote only what has all that the synchronous standby has.
func (e *edit) mustBeLossless(run state.Run) bool {
	return e.Topology.Services[run.Service].Durability().Waits() && run.Traits().Unplanned && !run.Intent.AcceptsLoss()
}
