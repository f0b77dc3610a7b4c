package track

import (
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/sqltext"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

// Fate is what is known of a client's writes when its backend is lost.
type Fate uint8

// The fates.
const (
	// NothingAtStake means that nothing was being committed.
	NothingAtStake Fate = iota
	// Unknowable means that something may have been.
	Unknowable
	// Doomed is a COMMIT of a transaction that had failed.
	Doomed
	// Answered is a COMMIT whose success has come, but not the rest of its answer.
	Answered
	// Askable is a COMMIT whose outcome the primary can tell.
	Askable
)

// Loss describes what was in flight.
type Loss struct {
	Fate Fate
	// XID is zero for a transaction that had written nothing.
	XID     uint64
	Flushed wal.LSN
	// Success is what the client has yet to get if its COMMIT has happened.
	Success []byte
	// Behind is the fate of the requests that were sent after it.
	Behind Fate
}

var successes = map[byte]pgproto3.Message{
	'1': &pgproto3.ParseComplete{}, '2': &pgproto3.BindComplete{}, '3': &pgproto3.CloseComplete{},
	't': &pgproto3.ParameterDescription{}, 'n': &pgproto3.NoData{}, 'C': &pgproto3.CommandComplete{CommandTag: []byte("COMMIT")},
}

// Loss is for when nothing more will be received.
func (t *Tracker) Loss() Loss {
	if t.lost {
		return Loss{Fate: Unknowable}
	}
	requests := slices.DeleteFunc(slices.Clone(t.pending[t.first:]), func(r request) bool { return r.probe != noProbe })
	if len(requests) == 0 {
		return Loss{}
	}
	commit := requests[0]
	if !commit.isCommit() || t.status == idle || commit.failed || commit.doubted {
		return Loss{Fate: fateOf(requests)}
	}
	loss := Loss{XID: t.xid, Flushed: t.flushed, Behind: fateOf(requests[1:])}
	for _, kind := range commit.owed[:commit.count] {
		loss.Success = append(loss.Success, wire.Encode(successes[kind])...)
	}
	switch loss.Success = append(loss.Success, wire.Ready...); {
	case commit.concluded:
		loss.Fate = Answered
	case t.status == failed:
		loss.Fate = Doomed
	case t.xid != 0, t.empty && !t.notifies:
		loss.Fate = Askable
	default:
		loss.Fate = Unknowable
	}
	return loss
}

func fateOf(requests []request) Fate {
	// A single statement that has failed has committed nothing, unless it is a procedure.
	mayHave := func(r request) bool { return r.commits && (!r.failed || r.statements > 1 || r.last == sqltext.Define) }
	if slices.ContainsFunc(requests, mayHave) {
		return Unknowable
	}
	return NothingAtStake
}
