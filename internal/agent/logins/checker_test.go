package logins

import (
	"bytes"
	"crypto/pbkdf2"
	"crypto/sha256"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/xdg-go/scram"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
)

const failed = "28P01 password authentication failed"

func TestOnlyTheRightPasswordGetsIn(t *testing.T) {
	r := newRig(t)
	r.sql(`create user app password 'pw'`, `create user bare`, `create user late password 'pw' valid until '2001-01-01'`,
		`create role locked password 'pw'`, `create user "zoë" password 'Ⅸ'`,
		`set password_encryption = md5`, `create user old password 'pw'`)
	for _, c := range []struct {
		line, user, password string
		method               api.LoginMethod
		want                 string
	}{
		{"scram-sha-256", "app", "pw", api.LoginSCRAM, "in"},
		{"scram-sha-256", "app", "wrong", api.LoginSCRAM, failed},
		{"scram-sha-256", "zoë", "IX", api.LoginSCRAM, "in"},
		{"scram-sha-256", "old", "pw", api.LoginSCRAM, failed},
		{"scram-sha-256", "late", "pw", api.LoginSCRAM, failed},
		{"scram-sha-256", "bare", "", api.LoginSCRAM, failed},
		{"scram-sha-256", "nobody\xff", "pw", api.LoginSCRAM, failed},
		{"scram-sha-256", "locked", "wrong", api.LoginSCRAM, failed},
		{"scram-sha-256", "locked", "pw", api.LoginSCRAM, `28000 role "locked" is not permitted to log in`},
		{"md5", "app", "pw", api.LoginSCRAM, "in"},
		{"md5", "old", "pw", api.LoginMD5, "in"},
		{"md5", "old", "wrong", api.LoginMD5, failed},
		{"md5", "nobody", "pw", api.LoginSCRAM, failed},
		{"password", "app", "pw", api.LoginPassword, "in"},
		{"password", "zoë", "Ⅸ", api.LoginPassword, "in"},
		{"password", "old", "pw", api.LoginPassword, "in"},
		{"password", "old", string(md5Hex([]byte("pw"), []byte("old"))), api.LoginPassword, failed},
		{"password", "app", "wrong", api.LoginPassword, failed},
		{"password", "late", "pw", api.LoginPassword, failed},
		{"password", "nobody", "pw", api.LoginPassword, failed},
		{"trust", "bare", "", api.LoginTrust, "in"},
		{"trust", "nobody", "", "", `28000 role "nobody" does not exist`},
	} {
		r.rules("host all all all " + c.line)
		method, reply := r.login(c.user, c.password)
		if r.expect(c.line+" "+c.user+" "+c.password, reply, c.want); method != c.method {
			t.Errorf("%s %s: the method is %s, want %s", c.line, c.user, method, c.method)
		}
		if reply.Secret != nil {
			r.expect(c.line+" "+c.user+" again", r.ask(api.LoginStep{Client: as(c.user), Secret: reply.Secret}), "in")
		}
		if c.line != "trust" && c.user != "locked" {
			r.expect(c.line+" "+c.user+" with nothing", r.ask(api.LoginStep{Client: as(c.user), Secret: &api.LoginSecret{}}), failed)
		}
	}

	t.Run("the keys are the password's", func(t *testing.T) {
		keys, _ := parseSCRAM(r.sql(`select rolpassword from pg_authid where rolname = 'app'`))
		salted, err := pbkdf2.Key(sha256.New, "pw", []byte(keys.Salt), keys.Iters, sha256.Size)
		check(t, err)
		for _, line := range []string{"scram-sha-256", "password"} {
			r.rules("host all all all " + line)
			_, reply := r.login("app", "pw")
			if s := reply.Secret; !bytes.Equal(s.ClientKey, sign(salted, "Client Key")) || !bytes.Equal(s.ServerKey, keys.ServerKey) {
				t.Errorf("%s gives the wrong keys", line)
			}
		}
		r.rules("host all all all md5")
		r.expect("the stored key", r.ask(api.LoginStep{Client: as("app"), Secret: &api.LoginSecret{ClientKey: keys.StoredKey}}), failed)
	})
	t.Run("a change counts at once", func(*testing.T) {
		_, before := r.login("app", "pw")
		again := api.LoginStep{Client: as("app"), Secret: before.Secret}
		r.rules("host all app all reject")
		r.expect("a new line", r.ask(again), "28000 pg_hba.conf rejects")
		r.rules("host all all all md5")
		begun := r.prove("app", scramClient("pw").NewConversation(), nil)
		r.sql(`alter role app password 'new'`)
		r.expect("an earlier login", r.ask(again), failed)
		r.expect("a login under way", r.ask(begun), failed)
	})
}

func TestAnExchangeIsBoundToItsConnectionAndUsedOnce(t *testing.T) {
	r := newRig(t)
	r.sql(`create user app password 'pw'`, `create user other password 'x'`)
	client, ours := scramClient("pw"), []byte("the proxy's certificate")
	bound := func(data []byte) *scram.ClientConversation {
		return client.NewConversationWithChannelBinding(scram.ChannelBinding{Type: scram.ChannelBindingTLSServerEndpoint, Data: data})
	}
	last := r.prove("app", bound(ours), ours)
	r.expect("bound", r.ask(last), "in")
	r.expect("repeated", r.ask(last), connectionFailure)
	r.expect("unbound", r.ask(r.prove("app", client.NewConversation(), ours)), "in")
	r.expect("bound elsewhere", r.ask(r.prove("app", bound([]byte("another")), ours)), "28000 SCRAM channel binding check failed")
	r.expect("not offered", r.ask(r.prove("app", bound(ours), nil)), protocolViolation)
	r.expect("downgraded", r.ask(r.prove("app", client.NewConversationAdvertisingChannelBinding(), ours)), "28000 SCRAM channel binding")
	r.expect("willing", r.ask(r.prove("app", client.NewConversationAdvertisingChannelBinding(), nil)), "in")
	r.expect("a star for a name", r.ask(api.LoginStep{Client: as("app"), Response: []byte("n,,n=*,r=abc")}), "asks for scram")
	r.expect("nonsense", r.ask(api.LoginStep{Client: as("app"), Response: []byte(",,,")}), protocolViolation)

	last = r.prove("app", client.NewConversation(), nil)
	last.Client = as("other")
	r.expect("another user", r.ask(last), connectionFailure)
	reply, err := r.Step(t.Context(), Proxy{"px2", theProxy.Address}, r.prove("app", client.NewConversation(), nil))
	check(t, err)
	r.expect("another proxy", reply, connectionFailure)

	var all sync.WaitGroup
	began := time.Now()
	for range 100 {
		all.Go(func() { r.expect("one of many", r.ask(r.prove("app", client.NewConversation(), nil)), "in") })
	}
	all.Wait()
	t.Log("100 logins took", time.Since(began))
}

func TestExchangesExpireAndTheOldestGivesWay(t *testing.T) {
	var e exchanges
	oldest, expired, kept := e.add(exchange{}), e.add(exchange{}), e.add(exchange{})
	for range maxExchanges - 2 {
		e.add(exchange{})
	}
	e.open[expired] = exchange{began: time.Now().Add(-exchangeLife)}
	for id, want := range map[string]bool{oldest: false, expired: false, kept: true} {
		if _, found := e.take(id, party{}); found != want {
			t.Errorf("found is %v, want %v", found, want)
		}
	}
}

func TestOnlyTheRightNodeAnswers(t *testing.T) {
	r := newRig(t)
	first := api.LoginStep{Client: as("app"), Epoch: 1}
	fails := func(what string, step api.LoginStep, want model.Code) {
		t.Helper()
		if reply, err := r.Step(t.Context(), theProxy, step); err == nil || model.CodeOf(err) != want {
			t.Errorf("%s: got %s and %v, want %s", what, outcome(reply), err, want)
		}
	}
	if served, err := r.instance.Handshake(t.Context(), pki.BoundTLS()); err != nil || !bytes.Equal(served, r.certificate) {
		t.Errorf("the handshake does not give the certificate: %v", err)
	}
	fails("a long name", api.LoginStep{Client: as(strings.Repeat("a", 64))}, model.CodeInvalid)
	fails("no address", api.LoginStep{Client: api.ProxyClient{User: []byte("app"), Address: netip.Addr{}}}, model.CodeInvalid)
	r.expect("standing in", r.ask(api.LoginStep{Client: as("app"), StandIn: true}), "asks")
	for what, a := range map[string]model.Assignment{
		"draining": {Epoch: 1, Holder: "db1", Draining: 7}, "a later epoch": {Epoch: 2, Holder: "db1"}, "a standby": {Epoch: 1, Holder: "db2"},
	} {
		r.assignments.Set(a)
		fails(what, first, model.CodeUnavailable)
	}
	r.assignments.Set(model.Assignment{Epoch: 1, Holder: "db1", Ownership: model.Ownership{Adopted: 1}})
	fails("standing in when adopted", api.LoginStep{Client: as("app"), StandIn: true}, model.CodeUnavailable)

	r.sql(`select pg_terminate_backend(pid, 10000)::text from pg_stat_activity
		where usename = user and datid > 0 and pid <> pg_backend_pid()`)
	r.expect("after its session was ended", r.ask(api.LoginStep{Client: as("app")}), "asks")
	r.server.Stop()
	fails("stopped", api.LoginStep{Client: as("app")}, model.CodeUnavailable)
	check(t, os.WriteFile(r.instance.Latch(), nil, 0o644))
	r.start()
	r.expect("any node", r.ask(api.LoginStep{Client: as("app")}), "asks")
	fails("in recovery", first, model.CodeUnavailable)
	r.sql(`select pg_promote()::text`)
	r.expect("promoted", r.ask(first), "asks")

	r.server.Stop()
	r.server.Configure("hba_file = '" + r.instance.Path("pg_hba.conf") + "'")
	r.start()
	fails("another file is in force", api.LoginStep{Client: as("app")}, model.CodeUnavailable)
}
