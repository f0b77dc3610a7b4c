package adopt

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { pgtest.RunAsOwner(m) }

// site is a node on loopback, with a directory of its owner's beside the data.
type site struct {
	Node
	t         *testing.T
	dir       string
	authority *pki.Authority
}

func emptySite(t *testing.T, name model.MemberName, authority *pki.Authority) *site {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Do(t, err)
	must.Do(t, listener.Close())
	s := &site{t: t, dir: pgtest.TempDir(t), authority: authority}
	s.Instance = postgres.Instance{
		BinDir: pgtest.BinDir(t), DataDir: s.path("data"), SocketDir: s.dir, User: model.AgentRole,
		Address: model.Address(listener.Addr().String()),
	}
	pair, err := authority.Issue(model.Identity{Role: model.RoleAgent, Name: name}, "127.0.0.1")
	must.Do(t, err)
	s.AgentLog = s.path("log")
	s.Settings = postgres.Settings{Node: name, Nodes: []model.MemberName{"db1", "db2"}, Servers: []model.MemberName{"s1"},
		Certificates: postgres.Certificates{
			CA: s.put("ca.crt", string(authority.KeyPair().Cert)), Cert: s.put("node.crt", string(pair.Cert)),
			Key: s.put("node.key", string(pair.Key)),
		}}
	t.Cleanup(func() {
		_, _ = pgbin.Run(context.Background(), s.BinDir, "pg_ctl", "stop", "-m", "immediate", "-D", s.DataDir)
	})
	return s
}

// ownedSite is a stopped primary whose pg_hba.conf is outside its data directory.
func ownedSite(t *testing.T, settings ...string) *site {
	t.Helper()
	authority, err := pki.NewAuthority("test")
	must.Do(t, err)
	s := emptySite(t, "db1", authority)
	s.run("initdb", "-D", s.DataDir, "-U", "postgres", "-A", "trust", "--no-sync", "--no-locale", "--wal-segsize=1")
	s.put("data/postgresql.conf", append(settings, fmt.Sprintf("port = %d", s.Address.Port()), "listen_addresses = '127.0.0.1'", "fsync = off",
		"shared_buffers = 16MB", "unix_socket_directories = '"+s.dir+"'", "hba_file = '"+s.path("hba")+"'")...)
	s.allow()
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) put(name string, lines ...string) string {
	s.t.Helper()
	must.Do(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700), os.WriteFile(s.path(name), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	return s.path(name)
}

// allow writes the owner's pg_hba.conf, whose first line is always the superuser's.
func (s *site) allow(lines ...string) {
	s.put("hba", append([]string{"local all postgres trust"}, lines...)...)
}

func (s *site) run(program string, args ...string) string {
	s.t.Helper()
	output, err := pgbin.Run(s.t.Context(), s.BinDir, program, args...)
	if err != nil {
		log, _ := os.ReadFile(s.AgentLog)
		s.t.Fatalf("%v\n%s", err, log)
	}
	return strings.TrimSpace(output)
}

func (s *site) start() { s.t.Helper(); s.run("pg_ctl", "start", "-D", s.DataDir, "-l", s.AgentLog) }
func (s *site) stop()  { s.t.Helper(); s.run("pg_ctl", "stop", "-D", s.DataDir) }

func (s *site) sql(statement string) string {
	s.t.Helper()
	return s.run("psql", "-XAtwq", fmt.Sprintf("host=%s port=%d user=postgres", s.dir, s.Address.Port()), "-c", statement)
}

// admits reports whether a client gets in with some keywords of libpq.
func (s *site) admits(keywords string) bool {
	conninfo := fmt.Sprintf("host=127.0.0.1 port=%d dbname=postgres %s", s.Address.Port(), keywords)
	_, err := pgbin.Run(s.t.Context(), s.BinDir, "psql", "-Xw", conninfo, "-c", "select")
	return err == nil
}

func (s *site) expect(when string, logins map[string]bool) {
	s.t.Helper()
	for keywords, want := range logins {
		if s.admits(keywords) != want {
			s.t.Errorf("%s, whether %q gets in is %t", when, keywords, !want)
		}
	}
}

// adopt takes over a running primary, as its agent would.
func (s *site) adopt() (displaced map[string]string) {
	s.t.Helper()
	found := s.Survey(s.t.Context())
	if len(found.Obstacles) > 0 {
		s.t.Fatal(found.Obstacles)
	}
	s.Layout, s.Settings.Inherited, s.Settings.Passwords = found.Layout, inherited(found.Layout), true
	displaced, err := s.Displaced()
	s.stop()
	must.Do(s.t, err, s.Take(s.t.Context(), displaced, true))
	s.start()
	s.session(func(session *admin.Session) error {
		return cmp.Or(session.Install(s.t.Context()), session.KeepSlots(s.t.Context(), []model.MemberName{"db2"}))
	})
	return displaced
}

func (s *site) session(use func(*admin.Session) error) {
	s.t.Helper()
	session, err := admin.Connect(s.t.Context(), s.Instance)
	must.Do(s.t, err)
	defer session.Close()
	must.Do(s.t, use(session))
}

// reconfigure returns once the server has read what the agent would write now.
func (s *site) reconfigure() {
	s.t.Helper()
	_, err := s.Configure(s.Settings)
	must.Do(s.t, err)
	loaded := func() (at time.Time) {
		conn, err := s.Dial(s.t.Context())
		must.Do(s.t, err)
		must.Do(s.t, conn.QueryRow(s.t.Context(), "select pg_conf_load_time()").Scan(&at), conn.Close(s.t.Context()))
		return at
	}
	before := loaded()
	s.run("pg_ctl", "reload", "-D", s.DataDir)
	must.Eventually(s.t, "it has reloaded", func() bool { return loaded().After(before) })
}

// clone starts db2 as a standby that had no data.
func (s *site) clone() *site {
	s.t.Helper()
	c := emptySite(s.t, "db2", s.authority)
	adoption := model.Ownership{Adopted: 1, Primary: "db1", Layouts: map[model.MemberName]model.Layout{"db1": s.Layout}}
	c.Settings.HBA, c.Settings.Inherited, c.Settings.Passwords = s.Settings.HBA, Inherited(adoption, "db2"), true
	s.admit(db2)
	c.Settings.Upstream = &postgres.Upstream{Address: s.Address, Standby: "db2", PasswordFile: c.put("pgpass", "*:*:*:*:"+password(db2))}
	must.Do(s.t, c.Clone(s.t.Context(), *c.Settings.Upstream, func() {}))
	_, err := c.Configure(c.Settings)
	must.Do(s.t, err)
	c.start()
	return c
}

var db2, s1 = model.Identity{Role: model.RoleAgent, Name: "db2"}, model.Identity{Role: model.RoleServer, Name: "s1"}

func password(member model.Identity) string { return "secret-of-" + string(member.Name) }

// admit leaves a role for each of some members.
func (s *site) admit(members ...model.Identity) {
	s.t.Helper()
	logins := admin.Logins{}
	for _, member := range members {
		verifier, err := admin.NewVerifier(password(member))
		must.Do(s.t, err)
		logins[member] = verifier
	}
	s.session(func(session *admin.Session) error { return session.KeepLogins(s.t.Context(), logins) })
}
