package summary

import (
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// KeptRemoval is what a request removes. The nodes delete it after the reply.
type KeptRemoval struct {
	Service     model.ServiceName `json:"service"`
	Directories []model.KeptDir   `json:"directories"`
	// Risks are what accept_data_loss must accept.
	Risks []string `json:"risks,omitempty"`
}

// OwnershipPlan is what an adoption or a release does.
type OwnershipPlan struct {
	Service model.ServiceName `json:"service"`
	// Epoch is the service's before the change.
	Epoch    fencing.Epoch    `json:"epoch"`
	Primary  model.MemberName `json:"primary"`
	SystemID wal.SystemID     `json:"system_id"`
	Changes  []model.Change   `json:"changes"`
}
