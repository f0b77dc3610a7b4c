package track

import (
	"bytes"
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/engine/postgres/sqltext"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

const (
	// MaxSQL is the longest message whose SQL is read. A session that sends a longer one cannot be carried.
	MaxSQL = 1 << 20
	// maxStatements bounds the prepared statements that are remembered as more than a query.
	maxStatements = 4096
	// The ids of set_config, and of the first function that does not come with PostgreSQL.
	setConfigOID, firstUserOID = 2078, 16384
)

// refusedWrite takes the place of a statement, so that PostgreSQL itself fails it and its transaction.
const refusedWrite = `do $$ begin raise using errcode = '` + string(wire.ReadOnly) +
	`', message = 'cannot set read-write mode in a session of a proxy''s listener for reads'; end $$`

// unknownStatement stands for one that could be anything.
var unknownStatement = sqltext.Summary{Statements: 1, Changes: true, Commits: true}

// Sending is what goes to the backend beside a client's message, in the same write.
type Sending struct {
	Before, After []byte
	// Instead, if set, takes the message's place.
	Instead []byte
}

// Send takes note of a client's message, or if it is not whole of its beginning.
func (t *Tracker) Send(message []byte, whole bool) (sending Sending) {
	if t.used = true; t.lost {
		return sending
	}
	kind, body := message[0], message[wire.HeaderSize:]
	if r := t.tail(); r != nil && r.open && r.failed && kind != 'S' {
		return sending // After an error PostgreSQL skips everything up to a Sync.
	}
	switch kind {
	case 'Q':
		summary := t.scan(body, whole)
		if summary.ReadWrite && t.ReadOnly {
			sending.Instead = wire.Encode(&pgproto3.Query{String: refusedWrite})
		}
		if len(summary.Parameters) > 0 {
			t.Traces.hide(computedName)
		}
		t.Traces.dropUnnamed()
		r := t.current(summary, &sending)
		r.mixed, r.plain = r.extended, !r.extended
		t.execute(r, summary)
		sending.After = t.close(r)
	case 'P':
		t.parse(message, whole, &sending)
	case 'B':
		t.bind(body, &sending)
	case 'E':
		if portal, _ := cutString(body); bytes.Equal(portal, t.portal) {
			t.execute(t.extend(&sending), t.bound)
		} else {
			t.execute(t.extend(&sending), unknownStatement)
		}
	case 'D':
		if r := t.extend(&sending); bytes.HasPrefix(body, []byte("S")) {
			// Only the description of a statement that was just seen to be a COMMIT is known.
			r.plain = r.plain && r.count > 0
			r.owe('t', 'n')
		} else {
			r.owe('n')
		}
	case 'C':
		if t.extend(&sending).owe('3'); bytes.HasPrefix(body, []byte("S")) {
			name, _ := cutString(body[1:])
			delete(t.statements, string(name))
		}
	case 'H':
		if r := t.tail(); r != nil && r.open {
			r.plain = false
		}
	case 'S':
		sending.After = t.close(t.extend(&sending))
	case 'F':
		if len(body) >= 4 && (binary.BigEndian.Uint32(body) == setConfigOID || binary.BigEndian.Uint32(body) >= firstUserOID) {
			t.Traces.hide("has called a function by its id")
		}
		r := t.current(sqltext.Summary{}, &sending)
		r.mixed, r.plain, r.open, r.commits = r.extended, false, false, r.commits || !t.inside
	case 'c', 'f':
		t.endCopy(kind == 'c')
	}
	return sending
}

func cutString(from []byte) (text, rest []byte) {
	text, rest, _ = bytes.Cut(from, []byte{0})
	return text, rest
}

func (t *Tracker) scan(from []byte, whole bool) sqltext.Summary {
	if !whole {
		t.Traces.hide("has sent a statement of over 1 MiB")
		return sqltext.Summary{Statements: 2, Changes: true, Commits: true, Copies: true}
	}
	sql, _ := cutString(from)
	summary := sqltext.Scanner{Backslashes: t.backslashes, Setting: t.Traces.addSetting, Call: t.Traces.addCall}.Scan(sql)
	if t.unknownWrites = t.unknownWrites || summary.Prepares; summary.Computed {
		t.Traces.hide(computedName)
	} else if summary.Hidden != "" {
		t.Traces.hide("has " + summary.Hidden)
	}
	return summary
}

// current returns the open request, or begins one with a message about a statement.
func (t *Tracker) current(about sqltext.Summary, sending *Sending) *request {
	if r := t.tail(); r != nil && r.open {
		return r
	}
	if about.Statements == 1 && about.Last == sqltext.Commit {
		sending.Before = t.probeBeforeCommit()
	}
	return t.push(request{open: true, plain: true})
}

func (t *Tracker) extend(sending *Sending) *request { return t.extendAbout(sqltext.Summary{}, sending) }

func (t *Tracker) extendAbout(about sqltext.Summary, sending *Sending) *request {
	r := t.current(about, sending)
	r.extended = true
	return r
}

func (t *Tracker) parse(message []byte, whole bool, sending *Sending) {
	name, rest := cutString(message[wire.HeaderSize:])
	summary := t.scan(rest, whole)
	if summary.ReadWrite && t.ReadOnly {
		sending.Instead = wire.Encode(&pgproto3.Parse{Name: string(name), Query: refusedWrite})
		message = sending.Instead
	}
	r := t.extendAbout(summary, sending)
	r.plain = r.plain && summary.Last == sqltext.Commit
	r.owe('1')
	switch ordinary := summary.Last == sqltext.Query && !t.mayWrite(summary) && !summary.Notifies && summary.Parameters == nil; {
	case len(name) == 0:
		t.unnamed = summary
		t.Traces.keepUnnamed(message)
	case ordinary:
		delete(t.statements, string(name))
	case len(t.statements) < maxStatements && len(name) <= maxName:
		if t.statements == nil {
			t.statements = map[string]sqltext.Summary{}
		}
		t.statements[string(name)] = summary
	default:
		if t.unknownWrites = true; summary.Parameters != nil {
			t.Traces.hide(computedName)
		}
	}
}

func (t *Tracker) bind(body []byte, sending *Sending) {
	portal, rest := cutString(body)
	name, rest := cutString(rest)
	t.portal = append(t.portal[:0], portal[:min(len(portal), maxName)]...)
	var known bool
	if len(name) == 0 {
		t.bound = t.unnamed
		t.Traces.boundUnnamed()
	} else if t.bound, known = t.statements[string(name)]; !known {
		t.bound = sqltext.Summary{Statements: 1, Last: sqltext.Query, Commits: t.unknownWrites}
	}
	for _, number := range t.bound.Parameters {
		if value, ok := parameter(rest, number); !ok {
			t.Traces.hide(computedName)
		} else if bytes.IndexByte(value, '.') > 0 {
			t.Traces.addSetting(value)
		}
	}
	r := t.extendAbout(t.bound, sending)
	r.plain = r.plain && t.bound.Last == sqltext.Commit
	r.owe('2')
}

// parameter finds one, counted from 1, in what follows the names in a Bind. That may be cut short.
func parameter(rest []byte, number int) (value []byte, ok bool) {
	if len(rest) < 2 {
		return nil, false
	}
	at := 2 + 2*int(binary.BigEndian.Uint16(rest)) + 2
	for ; number > 0; number-- {
		if at+4 > len(rest) {
			return nil, false
		}
		end := at + 4 + max(0, int(int32(binary.BigEndian.Uint32(rest[at:]))))
		if end > len(rest) {
			return nil, false
		}
		value, at = rest[at+4:end], end
	}
	return value, true
}

func (t *Tracker) mayWrite(summary sqltext.Summary) bool {
	return summary.Changes || summary.Calls || summary.Executes && t.unknownWrites
}

func (t *Tracker) execute(r *request, summary sqltext.Summary) {
	if summary.Boundary != sqltext.Other {
		t.inside = summary.Boundary == sqltext.Begin
	}
	r.statements, r.last, r.copies = r.statements+summary.Statements, summary.Last, r.copies || summary.Copies
	r.saysCommit = r.saysCommit || summary.Boundary == sqltext.Commit || summary.Commits && summary.Statements > 1
	r.commits = r.commits || summary.Commits || t.mayWrite(summary) && !t.inside
	t.notifies = t.notifies || summary.Notifies || summary.Calls || summary.Executes
	r.owe('C')
}

func (t *Tracker) close(r *request) (probes []byte) {
	r.open, r.cancelled = false, r.cancelled || r.commits && t.cancels > 0
	if r.copies || r.last != sqltext.Write && (r.last != sqltext.Query || !t.writesInQueries) {
		return nil
	}
	return t.probeAfterWrite()
}

// endCopy opens an extended COPY's request again. PostgreSQL ignores a Sync during the copy, and answers the one that follows.
func (t *Tracker) endCopy(done bool) {
	for at := len(t.pending) - 1; at >= t.first; at-- {
		r := &t.pending[at]
		if r.statements == 0 && r.extended && r.count == 0 {
			continue
		}
		if r.copies && r.extended && !r.mixed {
			t.pending, r.open = t.pending[:at+1], true
		}
		r.commits = r.commits || r.copies && done && !t.inside
		return
	}
}
