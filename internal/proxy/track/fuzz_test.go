package track_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/proxy/track"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

// A script's steps are who acts, a message's kind, the length of its body in one byte, and the body.
const (
	byClient = iota
	byClientInPart
	byBackend
	byCancel
	actors
)

func steps(by byte, said ...pgproto3.Message) (script []byte) {
	for _, message := range said {
		encoded := wire.Encode(message)
		script = append(append(script, by, encoded[0], byte(len(encoded)-wire.HeaderSize)), encoded[wire.HeaderSize:]...)
	}
	return script
}

func FuzzConversation(f *testing.F) {
	written := slices.Concat(steps(byClient, query("begin"), query("insert into t values (1)")),
		steps(byBackend, done("BEGIN"), ready('T'), done("INSERT 0 1"), ready('T'), value(700), ready('T')))
	f.Add(false, slices.Concat(written, steps(byClient, extended("commit")...), steps(byBackend, done("COMMIT"), ready('I'))))
	f.Add(false, slices.Concat(written, steps(byClient, query("commit")), steps(byCancel, query("")),
		steps(byBackend, waitEnded(wire.Cancelled), done("COMMIT"), ready('I'))))
	f.Add(false, steps(byClient, append(extended("copy t from stdin"), &pgproto3.CopyDone{}, &pgproto3.Sync{})...))
	f.Add(true, slices.Concat(steps(byClient, query("begin read write")),
		steps(byClient, &pgproto3.Parse{Name: "s", Query: "select set_config($1, $2, false)"}),
		steps(byClientInPart, &pgproto3.Bind{PreparedStatement: "s", Parameters: [][]byte{[]byte("app.tenant"), nil}}),
		steps(byBackend, failure("42601"))))
	f.Fuzz(func(t *testing.T, readOnly bool, script []byte) {
		tracker := track.Tracker{ReadOnly: readOnly}
		tracker.Start(startedAt, "on")
		for len(script) >= 3 {
			by, end := script[0]%actors, min(3+int(script[2]), len(script))
			message := append(binary.BigEndian.AppendUint32([]byte{script[1]}, uint32(4+end-3)), script[3:end]...)
			if script = script[end:]; !act(t, &tracker, by, message) {
				script = nil
			}
			loss := tracker.Loss()
			if tracker.Idle() && loss.Fate != track.NothingAtStake {
				t.Fatalf("an idle session has this at stake: %+v", loss)
			} else if (loss.Fate == track.Askable || loss.Fate == track.Answered) && !bytes.HasSuffix(loss.Success, wire.Ready) {
				t.Fatalf("a success would leave the client waiting: %+v", loss)
			}
		}
	})
}

// act reports whether the session goes on.
func act(t *testing.T, tracker *track.Tracker, by byte, message []byte) bool {
	switch by {
	case byCancel:
		tracker.Cancel()
	case byBackend:
		if tracker.MayHideCancel(message[0]) {
			if _, err := tracker.Doubt(); err != nil {
				return false
			}
		}
		forward, instead, err := tracker.Receive(message)
		if forward && instead != nil {
			t.Fatalf("the client gets both %q and %q", message, instead)
		}
		return err == nil
	default:
		sending := tracker.Send(message, by == byClient)
		for added := range strings.FieldsSeq(spell(slices.Concat(sending.Before, sending.After))) {
			if added != "xid?" && added != "lsn?" {
				t.Fatalf("the backend gets %s, which is no probe, beside %q", added, message)
			}
		}
	}
	return true
}
