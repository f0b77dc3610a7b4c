package model

import (
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// KeptOrigin is what was known of a data directory as it was set aside. Its JSON is a stored format.
type KeptOrigin struct {
	Why string `json:"why,omitempty"`
	// Lost counts its transactions that the primary lacks. Counted is set if there can be no others.
	Lost    int  `json:"lost_transactions,omitempty"`
	Counted bool `json:"counted,omitempty"`
}

// Spare reports whether the directory held nothing that the primary lacks.
func (o KeptOrigin) Spare() bool { return o.Counted && o.Lost == 0 }

// Holds says in words what only the directory has.
func (o KeptOrigin) Holds() string {
	switch {
	case o.Spare():
		return "no lost commits"
	case o.Counted:
		return fmt.Sprintf("lost commits: %d", o.Lost)
	case o.Lost > 0:
		return fmt.Sprintf("lost commits: at least %d", o.Lost)
	}
	return "perhaps commits that the primary lacks"
}

// KeptDir is a data directory that a node has set aside.
type KeptDir struct {
	Node  MemberName `json:"node"`
	Path  string     `json:"path"`
	Since time.Time  `json:"since"`
	// Bytes is the room that it takes, with its own tablespaces and WAL directory.
	Bytes int64 `json:"bytes"`
	KeptOrigin
	// Removing is set while it is being deleted, and Trouble if that fails.
	Removing bool   `json:"removing,omitempty"`
	Trouble  string `json:"trouble,omitempty"`
}

// KeptName names a kept directory.
type KeptName struct {
	Node MemberName `json:"node"`
	Path string     `json:"path"`
}

// Name returns what tells the directory from others.
func (d KeptDir) Name() KeptName { return KeptName{d.Node, d.Path} }

// RemoveKeptRequest asks for the removal of some kept directories. If one may not go, none does.
type RemoveKeptRequest struct {
	Directories    []KeptName `json:"directories"`
	AcceptDataLoss bool       `json:"accept_data_loss,omitempty"`
	DryRun         bool       `json:"dry_run,omitempty"`
}

// LossSummary says what a diverged node had that the primary lacks. Its JSON is a stored format.
type LossSummary struct {
	Node MemberName `json:"node"`
	// Fork is where the node's log left the primary's history. With Node it names the loss.
	Fork         wal.Position `json:"fork"`
	Transactions int          `json:"transactions"`
	// Dir is where the node keeps the log and the rows.
	Dir string `json:"directory"`
}
