package loss

import (
	"math/big"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
)

// origins says, by line number, how the lost transactions made the rows of one block.
type origins struct{ inserted, updated big.Int }

// noteOrigins follows a row from version to version. One that was inserted and then updated is still new to the primary.
func (r *relation) noteOrigins(change xlog.Change, lines xlog.Lines) {
	block := r.blocks[change.Block]
	if block == nil {
		return
	}
	var inserted uint
	if change.Updated == 0 || r.operation(lines.OldBlock, lines.Old) == api.RowInserted {
		inserted = 1
	}
	for _, line := range lines.New {
		block.inserted.SetBit(&block.inserted, line, inserted)
		block.updated.SetBit(&block.updated, line, 1-inserted)
	}
}

// operation is unknown for a row that a rewrite of its table has moved.
func (r *relation) operation(block uint32, line int) api.RowOperation {
	switch found := r.blocks[block]; {
	case found != nil && found.inserted.Bit(line) == 1:
		return api.RowInserted
	case found != nil && found.updated.Bit(line) == 1:
		return api.RowUpdated
	}
	return api.RowUnknown
}
