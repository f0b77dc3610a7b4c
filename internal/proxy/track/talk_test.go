package track_test

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/proxy/track"
	"github.com/failoverd/failoverd/internal/proxy/wire"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

type messages = []pgproto3.Message

// talk is a transcript. It gives each side's messages by their kinds, errors with their codes, and probes as "xid?" and "lsn?".
type talk struct {
	*testing.T
	track.Tracker
}

const startedAt = 0x1000

// converse stops the clock, by which a position is asked for again.
func converse(t *testing.T, script func(*talk)) {
	synctest.Test(t, func(t *testing.T) {
		c := &talk{T: t}
		c.Start(startedAt, "on")
		script(c)
	})
}

func spell(encoded []byte) string {
	var words []string
	for reader := wire.NewReader(bytes.NewReader(encoded), 4096); ; {
		kind, message, err := reader.Message(len(encoded))
		switch {
		case err != nil:
			return strings.Join(words, " ")
		case kind == 'F':
			words = append(words, map[uint32]string{5060: "xid?", 3330: "lsn?"}[binary.BigEndian.Uint32(message[wire.HeaderSize:])])
		case kind == 'E' && wire.Code(message) != "":
			words = append(words, string(wire.Code(message)))
		default:
			words = append(words, string(kind))
		}
	}
}

// sends checks what the backend gets for a client's messages.
func (c *talk) sends(want string, sent ...pgproto3.Message) {
	c.Helper()
	var got []byte
	for _, message := range sent {
		encoded := wire.Encode(message)
		sending := c.Send(encoded, true)
		if sending.Instead != nil {
			encoded = sending.Instead
		}
		got = append(append(append(got, sending.Before...), encoded...), sending.After...)
	}
	must.Equal(c, "the backend gets", spell(got), want)
}

// hears checks what the client gets for a backend's messages.
func (c *talk) hears(want string, replies ...pgproto3.Message) {
	c.Helper()
	var got []byte
	for _, message := range replies {
		encoded := wire.Encode(message)
		forward, instead, err := c.Receive(encoded)
		must.Do(c, err)
		if got = append(got, instead...); forward {
			got = append(got, encoded...)
		}
	}
	must.Equal(c, "the client gets", spell(got), want)
}

func (c *talk) endsWith(want wire.SQLState, reply pgproto3.Message) {
	c.Helper()
	_, _, err := c.Receive(wire.Encode(reply))
	must.Equal(c, "the session ends with", wire.CodeOf(err), want)
}

func (c *talk) begin() {
	c.Helper()
	c.sends("Q", query("begin"))
	c.hears("C Z", done("BEGIN"), ready('T'))
}

// write has the open transaction get an id, or none for zero.
func (c *talk) write(xid uint64) {
	c.Helper()
	c.sends("Q xid?", query("update t set n = 1"))
	c.hears("C Z", done("UPDATE 1"), ready('T'), value(xid), ready('T'))
}

func query(sql string) pgproto3.Message  { return &pgproto3.Query{String: sql} }
func ready(status byte) pgproto3.Message { return &pgproto3.ReadyForQuery{TxStatus: status} }
func done(tag string) pgproto3.Message   { return &pgproto3.CommandComplete{CommandTag: []byte(tag)} }

func extended(sql string) messages {
	return messages{&pgproto3.Parse{Query: sql}, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, &pgproto3.Sync{}}
}

func value(n uint64) pgproto3.Message {
	if n == 0 {
		return &pgproto3.FunctionCallResponse{}
	}
	return &pgproto3.FunctionCallResponse{Result: binary.BigEndian.AppendUint64(nil, n)}
}

func failure(code wire.SQLState) pgproto3.Message {
	return &pgproto3.ErrorResponse{SeverityUnlocalized: "ERROR", Code: string(code)}
}

// waitEnded is PostgreSQL's warning that a commit has not waited for the standby.
func waitEnded(code wire.SQLState) pgproto3.Message {
	return &pgproto3.NoticeResponse{SeverityUnlocalized: "WARNING", Code: string(code), Routine: "SyncRepWaitForLSN"}
}
