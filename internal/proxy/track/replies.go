package track

import (
	"slices"

	"github.com/failoverd/failoverd/internal/engine/postgres/sqltext"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

const notReplicated = "the wait for the standby was cancelled: the transaction is committed on the primary, but a failover could lose it"

// Matters reports whether [Tracker.Receive] must see a kind of message. Rows do not.
func Matters(kind byte) bool { return kind != 'D' && kind != 'd' && kind != 'T' }

// Receive takes note of a backend's message, or of its beginning. It says whether the client gets it, or else what it gets instead.
// An error ends the session.
func (t *Tracker) Receive(message []byte) (forward bool, instead []byte, err error) {
	kind, body, r := message[0], message[wire.HeaderSize:], t.head()
	switch {
	case kind == 'E' && wire.IsFatal(message):
		return false, nil, wire.Keep(message)
	case kind == 'N':
		return t.notice(message, r)
	case kind == 'S':
		return true, nil, t.parameter(body)
	case kind == 'Z' && len(body) == 1:
		return t.ready(body[0], r), nil, nil
	case r == nil || kind == 'A':
		return true, nil, nil
	case r.probe != noProbe && kind == 'V':
		t.learn(r.probe, body)
	case r.probe != noProbe && kind == 'E' && wire.Code(message) != wire.TransactionFailed:
		t.spoiled, t.probing = wire.Keep(message).Encoded, t.probing && wire.Code(message) != wire.NoPrivilege
	case r.probe != noProbe, r.doubted && kind != 'C':
	case kind == 'E':
		return t.failure(message, r)
	default:
		if r.count > 0 && r.owed[0] == kind {
			r.count = uint8(copy(r.owed[:], r.owed[1:r.count]))
		}
		if kind == 'C' {
			instead, err = t.complete(body, r)
		}
		return !r.doubted, instead, err
	}
	return false, nil, nil
}

func (t *Tracker) ready(status byte, r *request) (forward bool) {
	forward = r == nil || r.probe == noProbe
	if t.status, t.empty = status, t.empty && !forward; status == idle {
		// A notification may belong to a request that is still pending.
		t.transaction = transaction{notifies: t.notifies && len(t.pending)-t.first > 1}
	}
	if r != nil {
		t.pop()
	}
	return forward
}

func (t *Tracker) complete(tag []byte, r *request) (instead []byte, err error) {
	switch string(tag) {
	case "ROLLBACK\x00":
		// A COMMIT of a failed transaction says this, and clients take it for success.
		if r.saysCommit && t.spoiled != nil && (r.open || r.statements > 1) {
			return nil, wire.Fatal(wire.OutcomeUnknown, "the transaction was rolled back, and the statements behind it may have run: %s",
				wire.Keep(t.spoiled))
		} else if r.saysCommit && t.spoiled != nil {
			instead, r.doubted = t.spoiled, true
		}
	case "COMMIT\x00", "PREPARE TRANSACTION\x00":
	default:
		return nil, nil
	}
	t.xid, t.empty, t.spoiled, r.concluded = 0, false, nil, true
	return instead, nil
}

func (t *Tracker) failure(message []byte, r *request) (forward bool, instead []byte, err error) {
	r.failed, r.cancelled = true, false
	code := wire.Code(message)
	if lack := t.Traces.lacks(code, wire.Field(message, 'R')); lack != "" {
		return false, nil, wire.Fatal(wire.SessionEnded, "terminating connection, since %s could not be carried when the database moved", lack)
	}
	if code == wire.TransactionFailed && t.spoiled != nil {
		instead, t.spoiled = t.spoiled, nil
	}
	if r.mixed {
		if t.ReadOnly || slices.ContainsFunc(t.pending[t.first:], func(r request) bool { return r.probe != noProbe }) {
			return false, nil, wire.Fatal(wire.ProtocolViolation, "a simple query came with no Sync before it, and: %s", wire.Keep(message))
		}
		t.LoseTrack()
	}
	return instead == nil, instead, nil
}

func (t *Tracker) notice(message []byte, r *request) (forward bool, instead []byte, err error) {
	switch routine := wire.Field(message, 'R'); {
	case routine == "quickdie", routine == "SyncRepWaitForLSN" && wire.Code(message) == wire.SessionEnded:
		return false, nil, nil // The connection is about to end, and the client then hears what that means.
	case routine == "SyncRepWaitForLSN" && r != nil && r.doubted:
		return false, nil, nil
	case routine == "SyncRepWaitForLSN":
		instead, err = t.Doubt()
		return false, instead, err
	}
	return true, nil, nil
}

func (t *Tracker) parameter(body []byte) error {
	name, rest := cutString(body)
	switch value, _ := cutString(rest); {
	case string(name) == "standard_conforming_strings":
		t.backslashes = string(value) == "off"
	case t.ReadOnly && string(name) == "default_transaction_read_only" && string(value) == "off":
		return wire.Fatal(wire.ReadOnly, "a session of a proxy's listener for reads must stay read-only")
	}
	return nil
}

// Cancel notes that the client has asked for its statement to be cancelled. Call done once that has reached the backend.
func (t *Tracker) Cancel() (done func()) {
	t.cancels++
	for at := t.first; at < len(t.pending); at++ {
		t.pending[at].cancelled = t.pending[at].commits
	}
	return func() { t.cancels-- }
}

// MayHideCancel reports, once, whether a message tells of a success that a cancel may have kept from waiting for the standby.
// PostgreSQL warns of that only if client_min_messages lets it.
func (t *Tracker) MayHideCancel(kind byte) bool {
	r := t.head()
	if r == nil || !r.cancelled || r.doubted || kind != 'Z' && (kind != 'C' || r.statements > 1) {
		return false
	}
	r.cancelled = false
	return true
}

// Doubt turns the success of the oldest request into an error. If more of that request will follow, the error ends the session.
func (t *Tracker) Doubt() (instead []byte, err error) {
	r := t.head()
	if r == nil || r.open || r.statements > 1 || r.last == sqltext.Define {
		return nil, wire.Fatal(wire.OutcomeUnknown, notReplicated)
	}
	r.doubted = true
	return wire.Failure(wire.OutcomeUnknown, notReplicated).Encoded, nil
}
