package logins

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/xdg-go/scram"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/hba"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// These addresses are only compared with rules. Nothing is sent to them.
var (
	theProxy      = Proxy{Name: "px", Address: netip.MustParseAddr("192.0.2.1")}
	clientAddress = netip.MustParseAddr("198.51.100.7")
)

// rig is a checker and its PostgreSQL, which also listens on loopback with TLS.
type rig struct {
	*Checker
	t           *testing.T
	server      *pgtest.Server
	instance    postgres.Instance
	assignments watch.Value[model.Assignment]
	certificate []byte
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, server: pgtest.Init(t)}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, free.Close())
	r.instance = postgres.Instance{
		BinDir: pgtest.BinDir(t), DataDir: r.server.DataDir, SocketDir: r.server.SocketDir, Address: model.Address(free.Addr().String()),
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	r.certificate, err = x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	r.write("server.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.certificate}))
	r.write("server.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	r.rules("host all all all md5")
	r.server.Configure("ssl = on", "hba_file = '"+r.instance.Path(pgconf.HBAFile)+"'")
	r.start()
	r.assignments.Set(model.Assignment{Epoch: 1, Holder: "db1"})
	r.Checker = New(World{
		Instance: func() postgres.Instance { return r.instance }, Assignments: &r.assignments,
		Holds: func(a model.Assignment) bool { return a.Holder == "db1" }, Network: hba.HostNetwork{},
	})
	t.Cleanup(r.Close)
	return r
}

func (r *rig) start() {
	r.server.Start(fmt.Sprintf("-c listen_addresses=127.0.0.1 -p %d", r.instance.Address.Port()))
}

func (r *rig) write(name string, content []byte) {
	file := r.instance.Path(name)
	uid, gid := pgtest.Owner()
	check(r.t, os.WriteFile(file+".new", content, 0o600))
	check(r.t, os.Chown(file+".new", uid, gid))
	check(r.t, os.Rename(file+".new", file))
}

// rules replaces the file that the checker reads.
func (r *rig) rules(lines ...string) {
	r.write(pgconf.HBAFile, []byte("local all all trust\n"+strings.Join(lines, "\n")+"\n"))
}

// sql runs statements in a new session, and returns the first value of the last one.
func (r *rig) sql(statements ...string) (value string) {
	r.t.Helper()
	conn, err := pgsession.Open(r.t.Context(), r.instance.Target("postgres"))
	check(r.t, err)
	defer conn.Close(r.t.Context())
	for _, statement := range statements {
		values, err := pgsession.Texts(r.t.Context(), conn, statement)
		check(r.t, err)
		value = strings.Join(values, ",")
	}
	return value
}

func as(user string) api.ProxyClient {
	return api.ProxyClient{User: []byte(user), Database: []byte("shop"), Address: clientAddress, TLS: true}
}

func (r *rig) ask(step api.LoginStep) api.LoginReply {
	r.t.Helper()
	reply, err := r.Step(r.t.Context(), theProxy, step)
	if err != nil {
		r.t.Error(err)
	}
	return reply
}

func scramClient(password string) *scram.Client {
	client, _ := scram.SHA256.NewClientUnprepped("", password, "") // It checks nothing.
	return client
}

// prove takes a SCRAM login up to its last step. If it is refused before, so is the step that it returns.
func (r *rig) prove(user string, talk *scram.ClientConversation, binding []byte) api.LoginStep {
	r.t.Helper()
	first, _ := talk.Step("") // A message that is missing fails the login.
	step := api.LoginStep{Client: as(user), Epoch: 1, Response: []byte(first), Binding: binding}
	reply := r.ask(step)
	if reply.Secret != nil {
		r.t.Errorf("%s got a secret with no proof", user)
	}
	if reply.Refusal != nil {
		return step
	}
	final, _ := talk.Step(string(reply.Challenge))
	return api.LoginStep{Client: as(user), Epoch: 1, Exchange: reply.Exchange, Response: []byte(final)}
}

// login answers whatever the checker asks for.
func (r *rig) login(user, password string) (api.LoginMethod, api.LoginReply) {
	r.t.Helper()
	step := api.LoginStep{Client: as(user), Epoch: 1}
	first := r.ask(step)
	switch first.Method {
	case api.LoginSCRAM:
		talk := scramClient(password).NewConversation()
		last := r.ask(r.prove(user, talk, nil))
		if _, err := talk.Step(string(last.Challenge)); last.Secret != nil && (err != nil || !talk.Valid()) {
			r.t.Errorf("the client does not believe the server: %v", err)
		}
		return first.Method, last
	case api.LoginMD5:
		step.Exchange = first.Exchange
		step.Response = append([]byte("md5"), md5Hex(md5Hex([]byte(password), []byte(user)), first.Challenge)...)
	case api.LoginPassword:
		step.Response = []byte(password)
	default:
		return first.Method, first
	}
	return first.Method, r.ask(step)
}

// outcome is "in", or the refusal's state and message.
func outcome(reply api.LoginReply) string {
	switch {
	case reply.Refusal != nil && reply.Secret == nil:
		return reply.Refusal.SQLState + " " + reply.Refusal.Message
	case reply.Refusal == nil && reply.Secret != nil:
		return "in"
	}
	return "asks for " + string(reply.Method)
}

func (r *rig) expect(what string, reply api.LoginReply, want string) {
	r.t.Helper()
	if got := outcome(reply); !strings.HasPrefix(got, want) {
		r.t.Errorf("%s: got %q, want %q", what, got, want)
	}
}
