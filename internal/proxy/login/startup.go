// Package login is a proxy's side towards a new client: TLS, the startup message, and the proof of who it is.
package login

import (
	"cmp"
	"crypto/tls"
	"encoding/binary"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

const (
	// maxStartup and maxName are PostgreSQL's limits. It cuts a longer name, so hba must be asked about the cut one.
	maxStartup, maxName = 10_000, 63
	// patience is how long a client may take over each step of its login.
	patience   = 15 * time.Second
	bufferSize = 8 << 10

	cancelCode, tlsCode, gssCode = 80877102, 80877103, 80877104
	// tlsHandshake is the first byte from a client that begins with TLS and does not ask first.
	tlsHandshake = 0x16
)

// Client is a connection whose startup message has been read.
type Client struct {
	wire.Reader
	Conn net.Conn
	// Cancel is set if it only asks for another session's statement to be cancelled.
	Cancel     *pgproto3.CancelRequest
	Parameters map[string]string
	Who        api.ProxyClient
	// Replication is set for a physical or a logical replication connection.
	Replication bool

	// binding is the channel's data for SCRAM, if it has any.
	binding []byte
	// asked is set once it has been asked for a proof, which cannot be begun again.
	asked bool
}

// Certificate is what clients are shown.
type Certificate struct {
	TLS *tls.Config
	// Binding is its tls-server-end-point data, if its signature allows for any.
	Binding []byte
}

// Accept reads a client's first messages. With an error it returns the client too, for the refusal.
func Accept(conn net.Conn, certificate Certificate) (*Client, error) {
	c := &Client{Conn: conn, Reader: wire.NewReader(conn, bufferSize)}
	address, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
	c.Who.Address = address.Addr().Unmap().WithZone("")
	_ = conn.SetDeadline(time.Now().Add(patience))
	defer func() { _ = conn.SetDeadline(time.Time{}) }()
	if first, err := c.Peek(1); err != nil {
		return c, err
	} else if first[0] == tlsHandshake {
		if err := c.encrypt(peeked{conn, c.Reader}, certificate); err != nil {
			return c, err
		} else if c.Conn.(*tls.Conn).ConnectionState().NegotiatedProtocol == "" {
			return c, wire.Fatal(wire.ProtocolViolation, "a connection that begins with TLS must ask for the protocol postgresql with ALPN")
		}
	}
	for askedGSS := false; ; {
		packet, err := c.packet()
		if err != nil {
			return c, err
		}
		switch code := binary.BigEndian.Uint32(packet); {
		case code == cancelCode:
			c.Cancel = new(pgproto3.CancelRequest)
			return c, c.Cancel.Decode(packet)
		case (code == tlsCode || code == gssCode) && c.Buffered() > 0:
			return c, wire.Fatal(wire.ProtocolViolation, "received unencrypted data after a request for encryption")
		case code == gssCode && !askedGSS && !c.Who.TLS:
			askedGSS = true
			_, err = conn.Write([]byte{'N'})
		case code == tlsCode && !c.Who.TLS:
			if _, err = conn.Write([]byte{'S'}); err == nil {
				err = c.encrypt(conn, certificate)
			}
		default:
			return c, c.start(code, packet)
		}
		if err != nil {
			return c, err
		}
	}
}

// peeked is a connection of which some bytes have been read ahead.
type peeked struct {
	net.Conn
	ahead wire.Reader
}

func (p peeked) Read(into []byte) (int, error) { return p.ahead.Read(into) }

func (c *Client) encrypt(conn net.Conn, certificate Certificate) error {
	encrypted := tls.Server(conn, certificate.TLS)
	c.Conn, c.Reader, c.Who.TLS, c.binding = encrypted, wire.NewReader(encrypted, bufferSize), true, certificate.Binding
	return encrypted.Handshake()
}

// packet reads a message that has no kind, and returns what follows its length.
func (c *Client) packet() ([]byte, error) {
	header, err := c.Take(4)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header)
	if size < 8 || size > maxStartup {
		return nil, wire.Fatal(wire.ProtocolViolation, "invalid length of startup packet: %d bytes, and the limit is %d", size, maxStartup)
	}
	return c.Take(int(size) - 4)
}

func (c *Client) start(version uint32, packet []byte) error {
	if version>>16 != 3 {
		return wire.Fatal(wire.NotSupported, "unsupported frontend protocol %d.%d: the proxy supports 3.0", version>>16, version&0xffff)
	}
	var startup pgproto3.StartupMessage
	binary.BigEndian.PutUint32(packet, pgproto3.ProtocolVersion30)
	err := startup.Decode(packet)
	if _, unnamed := startup.Parameters[""]; err != nil || unnamed {
		return wire.Fatal(wire.ProtocolViolation, "invalid startup packet layout")
	}
	// PostgreSQL gets these, encoded again, so that it reads no other user or database than hba was asked about.
	c.Parameters = startup.Parameters
	user := c.Parameters["user"]
	database := cmp.Or(c.Parameters["database"], user)
	if user == "" {
		return wire.Fatal(wire.LoginRefused, "no PostgreSQL user name specified in startup packet")
	}
	c.Parameters["user"], c.Parameters["database"] = user[:min(len(user), maxName)], database[:min(len(database), maxName)]
	c.Who.User, c.Who.Database = []byte(c.Parameters["user"]), []byte(c.Parameters["database"])
	if err := c.readReplication(); err != nil {
		return err
	}
	options := slices.DeleteFunc(slices.Sorted(maps.Keys(c.Parameters)), func(name string) bool { return !strings.HasPrefix(name, "_pq_.") })
	if version == pgproto3.ProtocolVersion30 && len(options) == 0 {
		return nil
	}
	maps.DeleteFunc(c.Parameters, func(name, _ string) bool { return slices.Contains(options, name) })
	return c.Send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: options})
}

func (c *Client) readReplication() error {
	value, given := c.Parameters["replication"]
	switch lower := strings.ToLower(value); {
	case !given:
	case value == "database":
		c.Replication = true
	case slices.Contains([]string{"true", "on", "yes", "1", "t", "y"}, lower):
		c.Replication, c.Who.Physical = true, true
	case !slices.Contains([]string{"false", "off", "no", "0", "f", "n"}, lower):
		return wire.Fatal("22023", "invalid value for parameter \"replication\": %q", value)
	}
	return nil
}

// Send writes messages to the client.
func (c *Client) Send(messages ...pgproto3.Message) error {
	_, err := c.Conn.Write(wire.Encode(messages...))
	return err
}
