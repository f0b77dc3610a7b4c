// Package track follows the conversation of one session: which requests await their answers, whether a transaction is open and what
// its id is, and what the client has left in the session. It does no I/O, and its caller does the locking.
package track

import (
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/sqltext"
)

// maxPending bounds the requests of a pipeline that are remembered. Beyond it the client waits.
const maxPending = 8192

// The values of ReadyForQuery.
const (
	idle   = 'I'
	failed = 'E'
)

// Tracker is one session's. Call [Tracker.Start] first.
type Tracker struct {
	// ReadOnly refuses statements that ask for a transaction that can write.
	ReadOnly bool
	Traces   Traces

	// probing is set if the backend may be asked for its transaction's id, and lost once answers cannot be matched to requests.
	probing, lost bool
	used          bool
	backslashes   bool
	// cancels counts those that are on their way to the backend, and could hit any request.
	cancels int

	status  byte
	pending []request
	// first is the index of the oldest that is pending.
	first int
	// inside says whether a transaction will be open once all that is pending has succeeded.
	inside bool

	statements map[string]sqltext.Summary
	// unnamed is the unnamed statement's summary, and bound that of the last portal.
	unnamed, bound sqltext.Summary
	portal         []byte
	// unknownWrites is set once a prepared statement that is not in statements may write.
	unknownWrites bool

	transaction
	flushed   wal.LSN
	flushedAt time.Time
	// lent is set if that comes from the agent.
	lent bool
	// writesInQueries is set once a transaction has turned out to write with no plain INSERT, UPDATE or DELETE.
	writesInQueries bool
}

// transaction is what is known of the open one.
type transaction struct {
	xid uint64
	// empty is set if it had no id after its last statement.
	empty bool
	// notifies is set if it may have sent a notification, which a function can do too.
	notifies bool
	// spoiled is the error with which one of the proxy's own calls has aborted it. The client has yet to hear.
	spoiled []byte
}

// request is what one ReadyForQuery answers: a simple query, a function call, or extended messages up to a Sync.
type request struct {
	probe probe
	// open is set until its Sync has been sent.
	open, extended bool
	// mixed is set for a simple query that came while it was open. After an error PostgreSQL would skip that.
	mixed bool

	statements int
	last       sqltext.Verb
	copies     bool
	// commits is set if it may make something durable, and plain unless it has more than a COMMIT in it.
	commits, plain bool
	// saysCommit is set if it has a COMMIT in so many words.
	saysCommit bool
	// owed are the kinds of the replies that a plain one has yet to get.
	owed  [8]byte
	count uint8

	cancelled bool
	// concluded is set once its COMMIT has been answered, and doubted once the client has been told not to rely on that.
	concluded, failed, doubted bool
}

// isCommit reports whether it is a COMMIT and nothing else, so that the proxy could give its whole answer.
func (r *request) isCommit() bool {
	return r.plain && !r.open && r.statements == 1 && r.last == sqltext.Commit
}

func (r *request) owe(kinds ...byte) {
	if int(r.count)+len(kinds) > len(r.owed) {
		r.plain = false
		return
	}
	r.count += uint8(copy(r.owed[r.count:], kinds))
}

// Start takes a backend that has just been opened. Flushed is where its WAL stands, or zero if it is not to be probed.
func (t *Tracker) Start(flushed wal.LSN, standardStrings string) {
	t.status, t.transaction, t.lent = idle, transaction{}, false
	t.probing, t.flushed, t.flushedAt, t.backslashes = flushed != 0, flushed, time.Now(), standardStrings == "off"
}

// LoseTrack has the session only relayed from now on.
func (t *Tracker) LoseTrack() { t.lost, t.probing, t.pending, t.first = true, false, nil, 0 }

// Lost reports whether that has happened.
func (t *Tracker) Lost() bool { return t.lost }

// Fresh reports whether the client has yet to send anything.
func (t *Tracker) Fresh() bool { return !t.used && !t.lost }

// Busy reports whether the client awaits an answer.
func (t *Tracker) Busy() bool { return t.head() != nil }

// Idle reports whether the session is between transactions.
func (t *Tracker) Idle() bool { return !t.lost && !t.Busy() && t.status == idle }

// Full reports whether the client must wait for answers before it sends more.
func (t *Tracker) Full() bool { return len(t.pending)-t.first >= maxPending && !t.tail().open }

// MayBegin reports whether a message could begin a transaction, so that holding it back brings the session to rest.
func (t *Tracker) MayBegin(kind byte) bool {
	switch kind {
	case 'Q', 'P', 'B', 'D', 'E', 'C', 'F':
		if last := t.tail(); last != nil {
			return !last.open
		}
	}
	return t.Idle()
}

func (t *Tracker) head() *request {
	if t.first == len(t.pending) {
		return nil
	}
	return &t.pending[t.first]
}

func (t *Tracker) tail() *request {
	if t.first == len(t.pending) {
		return nil
	}
	return &t.pending[len(t.pending)-1]
}

func (t *Tracker) push(r request) *request {
	if t.first > 0 && len(t.pending) == cap(t.pending) {
		t.pending, t.first = t.pending[:copy(t.pending, t.pending[t.first:])], 0
	}
	t.pending = append(t.pending, r)
	return t.tail()
}

func (t *Tracker) pop() {
	if t.first++; t.first < len(t.pending) {
		return
	}
	if t.first, t.pending = 0, t.pending[:0]; cap(t.pending) > 64 {
		t.pending = nil
	}
	t.inside = t.status != idle
}
