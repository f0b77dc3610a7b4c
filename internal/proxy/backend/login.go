package backend

import (
	"context"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"fmt"
	"net"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

// maxGreeting bounds a message of PostgreSQL's during a login.
const maxGreeting = 1 << 20

// Login is all that opens a client's session.
type Login struct {
	Parameters map[string]string
	Secret     api.LoginSecret
	Plain      bool
	// Relayed is set if only PostgreSQL can check the password, so that it must ask for it.
	Relayed bool
}

// Open logs in as the client.
func (n *Node) Open(ctx context.Context, login Login) (c *Conn, err error) {
	err = n.connect(ctx, login.Plain, func(conn, raw net.Conn) error {
		c = &Conn{Node: n, Parameters: map[string]string{}, conn: conn, raw: raw}
		c.Reader = wire.NewReader(source{c}, bufferSize)
		startup := &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: login.Parameters}
		if _, err := c.Write(wire.Encode(startup)); err != nil {
			return err
		} else if err := c.authenticate(login); err != nil {
			return err
		}
		return c.greet()
	})
	return c, err
}

func (c *Conn) authenticate(login Login) error {
	secret, user := login.Secret, login.Parameters["user"]
	var proof *scramProof
	for asked := false; ; {
		kind, message, err := c.Message(maxGreeting)
		if err != nil {
			return err
		} else if kind == 'E' {
			return wire.Keep(message)
		} else if kind != 'R' || len(message) < wire.HeaderSize+4 {
			continue
		}
		var response pgproto3.Message
		switch request, data := binary.BigEndian.Uint32(message[wire.HeaderSize:]), message[wire.HeaderSize+4:]; {
		case request == pgproto3.AuthTypeOk && login.Relayed && !asked:
			return wire.Fatal(wire.LoginRefused, "PostgreSQL would let the proxy in without checking the password of user %q", user)
		case request == pgproto3.AuthTypeOk && proof != nil && !proof.mutual:
			return errors.New("PostgreSQL did not finish SCRAM")
		case request == pgproto3.AuthTypeOk:
			return nil
		case request == pgproto3.AuthTypeCleartextPassword && secret.Password != nil:
			response = &pgproto3.PasswordMessage{Password: string(secret.Password)}
		case request == pgproto3.AuthTypeMD5Password && secret.MD5 != nil:
			response = &pgproto3.PasswordMessage{Password: fmt.Sprintf("md5%x", md5.Sum(fmt.Appendf(nil, "%s%s", secret.MD5, data)))}
		case request == pgproto3.AuthTypeSASL && secret.ClientKey != nil:
			proof = &scramProof{secret: secret}
			response = proof.begin(c.conn, data)
		case request == pgproto3.AuthTypeSASLContinue && proof != nil:
			response, err = proof.prove(data)
		case request == pgproto3.AuthTypeSASLFinal && proof != nil:
			err = proof.check(data)
		default:
			return wire.Fatal(wire.LoginRefused,
				"the line of hba for the proxy's address asks user %q for another login than the client's; give both one method", user)
		}
		if err != nil {
			return err
		} else if response == nil {
			continue
		} else if _, err := c.Write(wire.Encode(response)); err != nil {
			return err
		}
		asked = true
	}
}

func (c *Conn) greet() error {
	for {
		kind, message, err := c.Message(maxGreeting)
		switch {
		case err != nil, kind == 'Z':
			return err
		case kind == 'E':
			return wire.Keep(message)
		case kind == 'S':
			c.Note(message)
		case kind == 'N' && len(c.unsolicited) < maxGreeting:
			c.unsolicited = append(c.unsolicited, message...)
		case kind == 'K':
			if err := c.Key.Decode(message[wire.HeaderSize:]); err != nil {
				return err
			}
		}
	}
}
