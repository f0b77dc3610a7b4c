package login

import (
	"bytes"
	"errors"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

// maxResponse bounds a password or a SCRAM message. It is PostgreSQL's limit.
const maxResponse = 64 << 10

// ErrGone is the error of a client that has stopped taking part in its login.
var ErrGone = errors.New("the client has gone")

// Checker takes one step of a login to an agent. A refusal is a [wire.Error].
type Checker func(api.LoginStep) (api.LoginReply, error)

// Prove has the client give the proof that the first reply asks for, and returns the reply that lets it in.
func (c *Client) Prove(first api.LoginReply, check Checker) (reply api.LoginReply, err error) {
	defer func() {
		if err == nil && reply.Secret == nil {
			err = errors.New("the agent neither admitted nor refused it")
		}
		if err != nil && c.asked && wire.CodeOf(err) == "" && !errors.Is(err, ErrGone) {
			err = wire.Fatal(wire.CannotConnectNow, "the login could not be checked: %v", err)
		}
	}()
	var response []byte
	switch first.Method {
	case api.LoginTrust:
		return first, nil
	case api.LoginSCRAM:
		return c.proveBySCRAM(check)
	case api.LoginMD5:
		request := new(pgproto3.AuthenticationMD5Password)
		copy(request.Salt[:], first.Challenge)
		response, err = c.ask(request)
	case api.LoginPassword, api.LoginRelayed:
		response, err = c.ask(&pgproto3.AuthenticationCleartextPassword{})
	default:
		return reply, wire.Fatal(wire.LoginRefused, "the proxy does not know the login method %q; upgrade it", first.Method)
	}
	if response, _, _ = bytes.Cut(response, []byte{0}); err != nil {
		return reply, err
	} else if len(response) == 0 {
		return reply, wire.Fatal("28P01", "empty password returned by client")
	} else if first.Method == api.LoginRelayed {
		first.Secret = &api.LoginSecret{Password: response}
		return first, nil
	}
	return check(api.LoginStep{Exchange: first.Exchange, Response: response})
}

func (c *Client) proveBySCRAM(check Checker) (reply api.LoginReply, err error) {
	mechanisms := []string{"SCRAM-SHA-256"}
	if c.binding != nil {
		mechanisms = []string{"SCRAM-SHA-256-PLUS", "SCRAM-SHA-256"}
	}
	response, err := c.ask(&pgproto3.AuthenticationSASL{AuthMechanisms: mechanisms})
	if err != nil {
		return reply, err
	}
	var initial pgproto3.SASLInitialResponse
	if initial.Decode(response) != nil || len(initial.Data) == 0 || !bytes.HasPrefix(response, []byte("SCRAM-SHA-256")) {
		return reply, wire.Fatal(wire.ProtocolViolation, "malformed SCRAM message")
	}
	if reply, err = check(api.LoginStep{Response: initial.Data, Binding: c.binding}); err != nil {
		return reply, err
	}
	if response, err = c.ask(&pgproto3.AuthenticationSASLContinue{Data: reply.Challenge}); err != nil {
		return reply, err
	}
	if reply, err = check(api.LoginStep{Exchange: reply.Exchange, Response: response}); err != nil || reply.Secret == nil {
		return reply, err
	}
	if c.Send(&pgproto3.AuthenticationSASLFinal{Data: reply.Challenge}) != nil {
		return reply, ErrGone
	}
	return reply, nil
}

// HasLeft reports whether a client that waits for its login has closed the connection.
func (c *Client) HasLeft() bool {
	_ = c.Conn.SetReadDeadline(time.Now().Add(time.Millisecond))
	defer func() { _ = c.Conn.SetReadDeadline(time.Time{}) }()
	_, err := c.Peek(1)
	return err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
}

func (c *Client) ask(request pgproto3.Message) ([]byte, error) {
	c.asked = true
	_ = c.Conn.SetDeadline(time.Now().Add(patience))
	defer func() { _ = c.Conn.SetDeadline(time.Time{}) }()
	if c.Send(request) != nil {
		return nil, ErrGone
	}
	kind, message, err := c.Message(maxResponse)
	if wire.CodeOf(err) != "" {
		return nil, err
	} else if err != nil || kind == 'X' {
		return nil, ErrGone
	} else if kind != 'p' {
		return nil, wire.Fatal(wire.ProtocolViolation, "expected a password response, got message type %d", kind)
	}
	return bytes.Clone(message[wire.HeaderSize:]), nil
}
