package login_test

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/proxy/login"
	"github.com/failoverd/failoverd/internal/proxy/wire"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// ending is a pipe's end whose other end can stop writing and still read.
type ending struct {
	net.Conn
	said io.Reader
}

func (e ending) Read(into []byte) (int, error) { return e.said.Read(into) }

// accept has a client make some writes and no more. It also returns what the client was sent.
func accept(writes ...[]byte) (client *login.Client, heard []byte, err error) {
	near, far := net.Pipe()
	var parts []io.Reader
	for _, write := range writes {
		parts = append(parts, bytes.NewReader(write))
	}
	var listener sync.WaitGroup
	listener.Go(func() { heard, _ = io.ReadAll(far) })
	client, err = login.Accept(ending{near, io.MultiReader(parts...)}, login.Certificate{TLS: &tls.Config{}})
	_ = near.Close()
	listener.Wait()
	return client, heard, err
}

// startup takes names and values in turn, which a map could not repeat.
func startup(version uint32, pairs ...string) []byte {
	body := strings.Join(pairs, "\x00") + "\x00\x00"
	return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(8+len(body))), version), body...)
}

const v30 = pgproto3.ProtocolVersion30

func TestHBAAndPostgreSQLGetTheSameNames(t *testing.T) {
	user, database := strings.Repeat("u", 63), strings.Repeat("d", 63)
	for name, test := range map[string]struct {
		pairs          []string
		user, database string
	}{
		"long names are cut":              {[]string{"user", user + "x", "database", database + "x"}, user, database},
		"the database defaults to a user": {[]string{"user", user + "x", "database", ""}, user, user},
		"the last of two counts":          {[]string{"user", "ann", "user", "bob"}, "bob", "bob"},
	} {
		t.Run(name, func(t *testing.T) {
			client, _, err := accept(startup(v30, test.pairs...))
			must.Do(t, err)
			must.Equal(t, "for hba", []string{string(client.Who.User), string(client.Who.Database)}, []string{test.user, test.database})
			must.Equal(t, "for PostgreSQL", client.Parameters, map[string]string{"user": test.user, "database": test.database})
		})
	}
}

func TestABadStartIsRefused(t *testing.T) {
	good := startup(v30, "user", "ann")
	for name, test := range map[string]struct {
		said []byte
		want wire.SQLState
	}{
		"an oversized packet, from its length alone": {binary.BigEndian.AppendUint32(nil, 10_001), wire.ProtocolViolation},
		"a packet with no room for a version":        {binary.BigEndian.AppendUint32(nil, 7), wire.ProtocolViolation},
		"plain text behind a request for TLS":        {slices.Concat(wire.Encode(&pgproto3.SSLRequest{}), good), wire.ProtocolViolation},
		"a parameter with no name":                   {startup(v30, "user", "ann", "", "x"), wire.ProtocolViolation},
		"an old protocol":                            {startup(2<<16, "user", "ann"), wire.NotSupported},
		"no user":                                    {startup(v30, "database", "shop"), wire.LoginRefused},
		"an unclear kind of replication":             {startup(v30, "user", "ann", "replication", "maybe"), "22023"},
	} {
		if _, _, err := accept(test.said); wire.CodeOf(err) != test.want {
			t.Errorf("%s: got %v, want the code %s", name, err, test.want)
		}
	}
}

func TestHBAIsToldOfPhysicalReplication(t *testing.T) {
	for value, want := range map[string][2]bool{"TRUE": {true, true}, "database": {true, false}, "off": {}} {
		client, _, err := accept(startup(v30, "user", "ann", "replication", value))
		must.Do(t, err)
		must.Equal(t, value, [2]bool{client.Replication, client.Who.Physical}, want)
	}
}

func TestALaterProtocolAndGSSAreDeclined(t *testing.T) {
	client, heard, err := accept(wire.Encode(&pgproto3.GSSEncRequest{}), startup(v30+2, "user", "ann", "_pq_.new", "on"))
	must.Do(t, err)
	offer := wire.Encode(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: v30, UnrecognizedOptions: []string{"_pq_.new"}})
	must.Equal(t, "the answers", string(heard), "N"+string(offer))
	must.Equal(t, "the parameters", client.Parameters, map[string]string{"user": "ann", "database": "ann"})
}

func FuzzAccept(f *testing.F) {
	good := startup(v30, "user", "ann", "database", "shop", "replication", "database")
	f.Add(good, []byte{})
	f.Add(wire.Encode(&pgproto3.GSSEncRequest{}), startup(v30+2, "user", strings.Repeat("u", 70), "_pq_.new", "on"))
	f.Add(wire.Encode(&pgproto3.SSLRequest{}), good)
	f.Add(wire.Encode(&pgproto3.CancelRequest{ProcessID: 7, SecretKey: []byte("four")}), []byte{})
	f.Add([]byte{0x16, 3, 1, 0, 4}, []byte{1, 0, 0, 0})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		client, _, err := accept(first, second)
		if client == nil {
			t.Fatal("there is no client to refuse")
		} else if err != nil || client.Cancel != nil {
			return
		}
		var passed pgproto3.StartupMessage
		encoded := must.Get((&pgproto3.StartupMessage{ProtocolVersion: v30, Parameters: client.Parameters}).Encode(nil))
		must.Do(t, passed.Decode(encoded[4:]))
		for key, asked := range map[string][]byte{"user": client.Who.User, "database": client.Who.Database} {
			if len(asked) == 0 || len(asked) > 63 || passed.Parameters[key] != string(asked) {
				t.Fatalf("hba is asked about the %s %q, and PostgreSQL gets %q", key, asked, passed.Parameters[key])
			}
		}
	})
}
