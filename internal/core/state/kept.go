package state

import (
	"fmt"

	"github.com/failoverd/failoverd/internal/core/model"
)

// RemoveKept puts the removal of kept data directories into the events.
type RemoveKept struct {
	Service     model.ServiceName `json:"service"`
	Directories []model.KeptDir   `json:"directories"`
}

func (c RemoveKept) apply(e *edit) error {
	if _, err := e.service(c.Service, e.Service(c.Service).Epoch); err != nil {
		return err
	}
	for _, dir := range c.Directories {
		e.record("remove-kept", c.Service, fmt.Sprintf("%s is to remove %s, which holds %s", dir.Node, dir.Path, dir.Holds()))
	}
	return nil
}
