package track

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

// A probe is a call of the proxy's own, which travels with a client's request and so costs no round trip. It uses the fast path,
// which parses nothing and leaves the unnamed statement and pg_stat_activity's query alone.
//
// A COMMIT that is sent to a dead primary brings no answer to a probe beside it either. So the id is asked for as soon as a
// transaction has written, and again beside the COMMIT only if that has not given one.
type probe uint8

const (
	noProbe probe = iota
	xidAfterWrite
	xidBeforeCommit
	flushPosition
)

// positionLasts bounds the WAL that is read to learn a transaction's fate.
const positionLasts = 2 * time.Second

// The calls of pg_current_xact_id_if_assigned and pg_current_wal_flush_lsn, whose ids are the same in every version.
var (
	askXID      = wire.Encode(&pgproto3.FunctionCall{Function: 5060, ResultFormatCode: 1})
	askPosition = wire.Encode(&pgproto3.FunctionCall{Function: 3330, ResultFormatCode: 1})
	askBoth     = slices.Concat(askPosition, askXID)
)

// probeAfterWrite follows a statement that has taken a snapshot. An earlier probe would take one before SET TRANSACTION or LOCK.
func (t *Tracker) probeAfterWrite() []byte {
	if !t.probing || !t.inside || t.xid != 0 || t.status == failed {
		return nil
	}
	return t.ask(xidAfterWrite)
}

func (t *Tracker) probeBeforeCommit() []byte {
	switch {
	case !t.probing || !t.inside || t.status == failed && !t.Busy():
		return nil
	case t.xid == 0 && !t.empty || t.hasRequests():
		return t.ask(xidBeforeCommit)
	}
	return t.ask(noProbe)
}

// hasRequests reports whether anything of the client's is pending, which could end the transaction whose id is known.
func (t *Tracker) hasRequests() bool {
	return slices.ContainsFunc(t.pending[t.first:], func(r request) bool { return r.probe == noProbe })
}

func (t *Tracker) ask(xid probe) (calls []byte) {
	if last := t.tail(); last != nil && last.probe == xidAfterWrite {
		return nil
	}
	if !t.lent && time.Since(t.flushedAt) > positionLasts {
		t.flushedAt, calls = time.Now(), askPosition
		t.push(request{probe: flushPosition})
	}
	if xid == noProbe {
		return calls
	} else if t.push(request{probe: xid}); calls != nil {
		return askBoth
	}
	return askXID
}

// Lend gives a position of this backend's WAL, which is then no longer probed for. With a COMMIT pending it may be too late to use.
func (t *Tracker) Lend(flushed wal.LSN) {
	if t.lent = true; fateOf(t.pending[t.first:]) == NothingAtStake {
		t.flushed = max(t.flushed, flushed)
	}
}

// learn reads a FunctionCallResponse: a length, and then eight bytes or none.
func (t *Tracker) learn(about probe, body []byte) {
	var value uint64
	if len(body) == 4+8 {
		value = binary.BigEndian.Uint64(body[4:])
	}
	if about == flushPosition {
		t.flushed = max(t.flushed, wal.LSN(value))
		return
	}
	t.writesInQueries = t.writesInQueries || about == xidBeforeCommit && t.xid == 0 && value != 0
	t.xid, t.empty = value, value == 0
}
