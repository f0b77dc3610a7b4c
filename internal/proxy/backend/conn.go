package backend

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

const (
	bufferSize = 16 << 10
	// maxAnswer bounds all that one of the proxy's own queries returns.
	maxAnswer = 16 << 20
)

// ErrPoked is the error of a wait that [Conn.Poke] has interrupted.
var ErrPoked = errors.New("the wait was interrupted")

// Conn is a session with PostgreSQL. One goroutine reads it, and any may write, poke or close it.
type Conn struct {
	wire.Reader
	Node *Node
	// Epoch is the one in which its node was the primary, or zero.
	Epoch fencing.Epoch
	Key   pgproto3.BackendKeyData
	// Parameters are as PostgreSQL has reported them. They are the reader's alone.
	Parameters map[string]string
	Life       Life
	// unsolicited are the notices of the login, and the notifications and parameters that came among answers to the proxy.
	unsolicited []byte

	conn, raw net.Conn
	// pokable is set while the reader is between messages.
	pokable bool
}

type source struct{ *Conn }

func (s source) Read(into []byte) (int, error) {
	for {
		n, err := s.conn.Read(into)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			if n > 0 && !s.Node.Heard.Load() {
				s.Node.Heard.Store(true)
			}
			return n, err
		} else if err := s.raw.SetReadDeadline(time.Time{}); err != nil || n > 0 {
			return n, err
		} else if s.pokable {
			return 0, ErrPoked
		}
	}
}

// Await is Header, but a poke interrupts it.
func (c *Conn) Await() (kind byte, size int, err error) {
	c.pokable = true
	kind, size, err = c.Header()
	c.pokable = false
	return kind, size, err
}

// Poke interrupts the reader's wait. Within a message it is ignored, so the reader must look for news before each wait.
func (c *Conn) Poke() { _ = c.raw.SetReadDeadline(time.Unix(1, 0)) }

func (c *Conn) Write(messages []byte) (int, error) { return c.conn.Write(messages) }

// Abort closes the connection without waiting for anything.
func (c *Conn) Abort() { _ = c.raw.Close() }

// Quit closes a connection that is between transactions.
func (c *Conn) Quit() {
	_ = c.raw.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = c.Write(wire.Encode(&pgproto3.Terminate{}))
	c.Abort()
}

// Note takes in a ParameterStatus.
func (c *Conn) Note(message []byte) {
	var status pgproto3.ParameterStatus
	if status.Decode(message[wire.HeaderSize:]) == nil {
		c.Parameters[status.Name] = status.Value
	}
}

// Unsolicited hands over the messages that have come for the client while the proxy was using the connection.
func (c *Conn) Unsolicited() (messages []byte) {
	messages, c.unsolicited = c.unsolicited, nil
	return messages
}

// Refusal is the error of a statement of the proxy's own. The connection is still good.
type Refusal struct{ error }

// Query sends requests of the proxy's own, which end with so many Syncs, and returns their rows as text.
func (c *Conn) Query(ctx context.Context, requests []byte, syncs int) (rows [][]string, err error) {
	defer context.AfterFunc(ctx, c.Abort)()
	if _, err := c.Write(requests); err != nil {
		return nil, err
	}
	for left := maxAnswer; syncs > 0; {
		kind, message, readErr := c.Message(left)
		if readErr != nil {
			return nil, readErr
		}
		switch left -= len(message); kind {
		case 'Z':
			syncs--
		case 'S':
			c.Note(message)
			fallthrough
		case 'A':
			c.unsolicited = append(c.unsolicited, message...)
		case 'E':
			if wire.IsFatal(message) {
				return nil, wire.Keep(message)
			} else if err == nil {
				err = Refusal{wire.Keep(message)}
			}
		case 'D':
			var row pgproto3.DataRow
			if err := row.Decode(bytes.Clone(message[wire.HeaderSize:])); err != nil {
				return nil, err
			}
			rows = append(rows, make([]string, len(row.Values)))
			for i, value := range row.Values {
				rows[len(rows)-1][i] = string(value)
			}
		}
	}
	return rows, err
}
