package logins

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// awkwardLines each lack only the method.
var awkwardLines = []string{
	`host all all all`, `hostssl all all all`, `hostnossl all all all`, `hostgssenc all all all`, `hostnogssenc all all all`,
	`"host" "all" all all`, `host all "all" all`, `host a"ll" al"l" all`, `host replication all all`, `host "replication" all all`,
	`host sameuser all all`, `host samerole all all`, `host samegroup all all`, `host "sameuser",staff all all`,
	`host all +staff all`, `host all "+staff" all`, `host all +"staff" all`, `host all +app,+nobody all`, `host all +pg_database_owner all`,
	`host all "a ""b"",#c" all`, "host shop, staff \\\n app,\tzoë all", `host all APP all`, "# a comment \\\nhost all all all",
	`host all /^a.p$ all`, `host "/^s(hop|taff)" all all`, `host all /^zo.$ all`, `host all /^zo..$ all`, `host all /\mb\M all`,
	`host /.* all all`,
	`host all all 127.0.0.1/32`, `host all all 127.0.0.9/29`, `host all all 0.0.0.0/0`, `host all all ::/0`, `host all all "127.0.0.1/32"`,
	`host all all ::ffff:127.0.0.1/128`, `host all all 127.9.9.1 255.0.0.255`, `host all all samehost`, `host all all samenet`,
}

// The checker's refusals are compared with the server's, word for word.
func TestTheRulesMeanWhatTheyMeanToPostgreSQL(t *testing.T) {
	t.Run("usual", compareWithServer)
	t.Run("18", func(t *testing.T) { pgtest.Use18(t); compareWithServer(t) })
}

func compareWithServer(t *testing.T) {
	r := newRig(t)
	r.sql(`create role staff`, `create role team noinherit in role staff`, `create user app in role team`, `create user "zoë"`)
	var clients []api.ProxyClient
	for _, pair := range [][2]string{
		{"app", "shop"}, {"app", "staff"}, {"app", "app"}, {"postgres", "staff"}, {"postgres", "postgres"}, {"nobody", "nobody"},
		{"all", "all"}, {"+staff", "replication"}, {`a "b",#c`, "sameuser"}, {"zoë", "shop"}, {"/^a.p$", "shop"},
	} {
		clients = append(clients, api.ProxyClient{User: []byte(pair[0]), Database: []byte(pair[1]), Address: netip.MustParseAddr("127.0.0.1")})
	}
	secured, physical, further := clients[0], clients[0], clients[0]
	secured.TLS, physical.Physical, further.Address = true, true, netip.MustParseAddr("127.0.0.10")
	for _, line := range awkwardLines {
		r.enforce(line + " reject")
		for _, client := range append(clients, secured, physical, further) {
			_, answer := r.knock(client)
			theirs, ok := answer.(*pgproto3.ErrorResponse)
			if !ok {
				t.Fatalf("%s: the server answers %#v", line, answer)
			}
			ours, err := r.Step(t.Context(), Proxy{Address: client.Address}, api.LoginStep{Client: client})
			if want := theirs.Code + " " + theirs.Message; err != nil || outcome(ours) != want {
				t.Errorf("%s:\n  got %s, %v\n want %s", line, outcome(ours), err, want)
			}
		}
	}

	r.enforce("host all all all scram-sha-256")
	missing, first := clients[5], []byte("n,,n=,r=abc")
	front, _ := r.knock(missing)
	front.Send(&pgproto3.SASLInitialResponse{AuthMechanism: "SCRAM-SHA-256", Data: first})
	check(t, front.Flush())
	answer, err := front.Receive()
	check(t, err)
	_, theirs, _ := strings.Cut(string(answer.(*pgproto3.AuthenticationSASLContinue).Data), ",")
	if _, ours, _ := strings.Cut(string(r.ask(api.LoginStep{Client: missing, Response: first}).Challenge), ","); ours != theirs {
		t.Errorf("a missing role gets %s, and %s from the server", ours, theirs)
	}
}

// enforce returns once the server has read the rules too.
func (r *rig) enforce(lines ...string) {
	const loaded = `select pg_conf_load_time()::text`
	r.rules(lines...)
	if wrong := r.sql(`select error from pg_hba_file_rules where error !~ 'cannot match'`); wrong != "" {
		r.t.Fatalf("%q: %s", lines, wrong)
	}
	before := r.sql(loaded)
	for r.sql(`select pg_reload_conf()::text`); r.sql(loaded) == before; {
		time.Sleep(time.Millisecond)
	}
}

// knock sends the server a client's first message, and returns its answer.
func (r *rig) knock(client api.ProxyClient) (*pgproto3.Frontend, pgproto3.BackendMessage) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: client.Address.AsSlice()}}
	raw, err := dialer.DialContext(r.t.Context(), "tcp", string(r.instance.Address))
	check(r.t, err)
	r.t.Cleanup(func() { _ = raw.Close() })
	conn := raw
	if client.TLS {
		request, _ := new(pgproto3.SSLRequest).Encode(nil)
		_, err = raw.Write(request)
		check(r.t, err)
		_, err = io.ReadFull(raw, make([]byte, 1))
		check(r.t, err)
		conn = tls.Client(raw, pki.BoundTLS())
	}
	front := pgproto3.NewFrontend(conn, conn)
	front.Send(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{
		"user": string(client.User), "database": string(client.Database), "replication": fmt.Sprint(client.Physical),
	}})
	check(r.t, front.Flush())
	answer, err := front.Receive()
	check(r.t, err)
	return front, answer
}
