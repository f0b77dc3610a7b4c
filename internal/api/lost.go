package api

import (
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/wal"
)

// LossSummary says what a diverged node had that the primary lacks. Its JSON is a stored format.
type LossSummary struct {
	Node config.MemberName `json:"node"`
	// Fork is where the node's log left the primary's history. With Node it names the loss.
	Fork         wal.Position `json:"fork"`
	Transactions int          `json:"transactions"`
	// Dir is where the node keeps the log and the rows.
	Dir string `json:"directory"`
}
