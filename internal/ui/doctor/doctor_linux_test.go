package doctor

import (
	"context"
	"crypto/tls"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// site is a cluster that has never been started. Each of its addresses is bound, so that
// nobody else gets it, but not listened on.
type site struct {
	*testing.T
	root     string
	sockets  map[string]int
	topology model.Topology
}

const siteFile = `
cluster: site
regions: {a: {}}
servers:
  s1: {region: a, address: "@s1"}
  s2: {region: a, address: "@s2"}
  s3: {region: a, address: "@s3"}
proxies:
  web: {region: a, listen: [{address: "@web", service: orders}]}
repositories: {main: {path: ROOT/backups}}
notifications:
  chat: {driver: slack, secret_file: slack.url}
  pager: {driver: pagerduty, secret_env: DOCTOR_TEST_KEY}
services:
  orders:
    home: a
    database: {bin_dir: ROOT/bin, nodes: {db1: {region: a, address: "@db1", postgres: "@pg", data_dir: ROOT/data}}}
    capacity: [{driver: command, run: scale, active: 1}]
    backup: {repositories: [main]}
`

func newSite(t *testing.T) *site {
	s := &site{T: t, root: t.TempDir(), sockets: map[string]int{}}
	file := strings.ReplaceAll(siteFile, "ROOT", s.root)
	for _, name := range []string{"s1", "s2", "s3", "db1", "pg", "web"} {
		fd := must.Get(unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
		t.Cleanup(func() { _ = unix.Close(fd) })
		must.Do(s, unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
		must.Do(s, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
		s.sockets[name] = fd
		file = strings.Replace(file, "@"+name, s.address(name), 1)
	}
	s.topology = must.Get(config.Parse("site", []byte(file)))
	must.Get(nodedir.Init(s.topology, s.root, nodedir.Options{}))
	for _, program := range []string{"postgres", "initdb", "pg_basebackup", "pg_controldata", "pg_waldump"} {
		s.write("bin/"+program, "#!/bin/sh\necho 'postgres (PostgreSQL) 16.4'\n")
	}
	s.write("s1/hooks/scale", "#!/bin/sh\n")
	s.write("s1/slack.url", "s3cret\n")
	must.Do(s, os.Mkdir(s.path("backups"), 0o700))
	must.Do(s, os.Mkdir(s.path("data"), 0o700))
	if os.Geteuid() == 0 {
		for _, name := range []string{"db1", "db1/node.key", "db1/backup.key", "data", "backups"} {
			must.Do(s, os.Chown(s.path(name), 65534, 65534))
		}
	}
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.root, name) }

func (s *site) address(name string) string {
	return fmt.Sprint("127.0.0.1:", must.Get(unix.Getsockname(s.sockets[name])).(*unix.SockaddrInet4).Port)
}

func (s *site) write(name, content string) {
	must.Do(s, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	must.Do(s, os.WriteFile(s.path(name), []byte(content), 0o700))
}

// serve answers at an address with a directory's certificate, and a clock that is ahead.
func (s *site) serve(at, dir string, ahead time.Duration) {
	s.handle(at, dir, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", time.Now().Add(ahead).UTC().Format(http.TimeFormat))
	}))
}

func (s *site) handle(at, dir string, handler http.Handler) {
	listener := tls.NewListener(must.Get(net.Listen("tcp", s.address(at))), must.Get(nodedir.Open(dir)).Credentials.ServerTLS("http/1.1"))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- api.Serve(ctx, listener, handler) }()
	s.Cleanup(func() { cancel(); <-done })
}

// filter has the kernel drop every attempt to connect, by filling the queue of a listener that never accepts.
func (s *site) filter(name string) {
	must.Do(s, unix.Listen(s.sockets[name], 0))
	conn := must.Get(net.Dial("tcp", s.address(name)))
	s.Cleanup(func() { _ = conn.Close() })
}

func (s *site) examine(name string) (Report, string) {
	report := Examine(s.Context(), s.path(name), &s.topology)
	var lines []string
	for _, f := range report.Findings {
		if lines = append(lines, fmt.Sprintf("%s %s: %s; %s", f.Level, f.Check, f.Message, f.Fix)); (f.Fix == "") != (f.Level == summary.LevelOK) {
			s.Errorf("only what is wrong has a fix: %+v", f)
		}
	}
	return report, strings.Join(lines, "\n")
}

func (s *site) listing() (all []string) {
	must.Do(s, filepath.WalkDir(s.root, func(path string, entry fs.DirEntry, err error) error {
		all = append(all, fmt.Sprint(path, must.Get(entry.Info()).ModTime(), must.Get(entry.Info()).Mode()))
		return err
	}))
	return all
}

func TestASoundHostPassesAndIsLeftAsItWas(t *testing.T) {
	s := newSite(t)
	before := s.listing()
	for _, name := range []string{"s1", "db1", "web"} {
		report, text := s.examine(name)
		// The speed of the test's own disk is not the subject.
		failed := slices.ContainsFunc(report.Findings, func(f summary.Finding) bool { return f.Level == summary.LevelFailure && f.Check != "disk" })
		if failed || report.Running || !strings.Contains(text, "warning link: not started yet") || strings.Contains(text, "s3cret") {
			t.Errorf("%s:\n%s", name, text)
		}
	}
	if after := s.listing(); !slices.Equal(before, after) {
		t.Errorf("it changed\n%v\nto\n%v", before, after)
	}
}

func TestEachMistakeIsFound(t *testing.T) {
	for _, c := range []struct {
		dir, level, want string
		spoil            func(*site)
	}{
		{"s1", "failure", "chmod 600", func(s *site) { must.Do(s, os.Chmod(s.path("s1/node.key"), 0o644)) }},
		{"s1", "failure", "chmod go-w", func(s *site) { must.Do(s, os.Chmod(s.path("s1/hooks"), 0o777)) }},
		{"s1", "warning", "cannot renew certificates", func(s *site) { must.Do(s, os.Remove(s.path("s1/issuer.key"))) }},
		{"s1", "warning", "holds ca.key", func(s *site) { s.write("s1/ca.key", "") }},
		{"s1", "failure", "the file is of cluster other", func(s *site) { s.topology.Cluster = "other" }},
		{"s1", "failure", "other addresses than its directory", func(s *site) { s.topology.Servers["s1"] = s.topology.Servers["s2"] }},
		{"s1", "failure", "(address) is in use by something else", func(s *site) { s.serve("s1", s.path("s2"), 0) }},
		{"s1", "ok", "is in use, as it should be", func(s *site) { s.serve("s1", s.path("s1"), 0) }},
		{"s1", "failure", "(dns) is not an address of this host", func(s *site) {
			// It is only bound to, and nothing is sent.
			server := s.topology.Servers["s1"]
			server.DNS = "203.0.113.77:5353"
			s.topology.Servers["s1"] = server
			must.Get(nodedir.Init(s.topology, s.root, nodedir.Options{}))
		}},
		{"s1", "failure", "file does not exist", func(s *site) { must.Do(s, os.Remove(s.path("s1/hooks/scale"))) }},
		{"s1", "failure", "not an executable file", func(s *site) { must.Do(s, os.Chmod(s.path("s1/hooks/scale"), 0o600)) }},
		{"s1", "failure", "Unix line ends", func(s *site) { s.write("s1/hooks/scale", "#!/bin/sh\r\n") }},
		{"s1", "failure", "for notifications.chat.secret_file", func(s *site) { s.write("s1/slack.url", "\n") }},
		{"s1", "warning", "$DOCTOR_TEST_KEY", func(*site) {}},
		{"s1", "ok", "is who it should be, and runs failoverd/", func(s *site) { s.serve("s2", s.path("s2"), 0) }},
		{"s1", "failure", `expected "server:s2" but reached "server:s3"`, func(s *site) { s.serve("s2", s.path("s3"), 0) }},
		{"s1", "failure", "from another cluster", func(s *site) { s.serve("s2", newSite(s.T).path("s2"), 0) }},
		{"s1", "failure", "ahead of this host's", func(s *site) { s.serve("s2", s.path("s2"), time.Hour) }},
		{"s1", "warning", "behind this host's", func(s *site) { s.serve("s2", s.path("s2"), -30*time.Second) }},
		{"s1", "failure", "is filtered", func(s *site) { s.filter("s2") }},
		{"viewer", "failure", "no server answers", func(*site) {}},
		{"db1", "failure", "initdb is missing", func(s *site) { must.Do(s, os.Remove(s.path("bin/initdb"))) }},
		{"db1", "failure", "has PostgreSQL 14", func(s *site) { s.write("bin/postgres", "#!/bin/sh\necho 'postgres (PostgreSQL) 14.1'\n") }},
		{"db1", "failure", `holds "notes", but no database`, func(s *site) { s.write("data/notes", "") }},
		{"db1", "failure", "is of PostgreSQL 15, and the programs of 16", func(s *site) { s.write("data/PG_VERSION", "15\n") }},
		{"db1", "warning", "drctl adopt orders", func(s *site) { s.write("data/PG_VERSION", "16\n") }},
		{"db1", "failure", "chmod 700", func(s *site) { s.write("data/PG_VERSION", "16\n"); must.Do(s, os.Chmod(s.path("data"), 0o755)) }},
		{"db1", "ok", "has begun to fill", func(s *site) { s.write("data/failoverd.complete/PG_VERSION", "16\n") }},
		{"db1", "failure", "(postgres) is in use by something else", func(s *site) { s.filter("pg") }},
		{"db1", "failure", "the path of main, is missing", func(s *site) { must.Do(s, os.Remove(s.path("backups"))) }},
		{"db1", "failure", "has no backup.key", func(s *site) { must.Do(s, os.Remove(s.path("db1/backup.key"))) }},
	} {
		// Not in parallel: a program that is being written while another test forks cannot be run.
		t.Run(c.dir, func(t *testing.T) {
			s := newSite(t)
			c.spoil(s)
			report, text := s.examine(c.dir)
			if !slices.ContainsFunc(strings.Split(text, "\n"),
				func(line string) bool { return strings.HasPrefix(line, c.level) && strings.Contains(line, c.want) }) ||
				c.level == "failure" && report.OK {
				t.Errorf("want a %s with %q, got:\n%s", c.level, c.want, text)
			}
		})
	}
}

func TestAFaultsHookIsLookedForWhereItRuns(t *testing.T) {
	s := newSite(t)
	s.topology.Services["web"] = model.Service{Home: "a"}
	s.topology.Drills = map[model.DrillName]model.Drill{
		"of-database": {Service: "orders", Fault: &model.Fault{Kind: model.FaultCommand, Run: "fill-disk"}},
		"of-web":      {Service: "web", Fault: &model.Fault{Kind: model.FaultCommand, Run: "stop-web"}},
	}
	for dir, c := range map[string]struct{ needs, not string }{"db1": {"of-database", "of-web"}, "s1": {"of-web", "of-database"}} {
		if _, text := s.examine(dir); !strings.Contains(text, "failure hook: for drills."+c.needs+".fault.run") || strings.Contains(text, c.not) {
			t.Errorf("%s should lack the hook of %s alone:\n%s", dir, c.needs, text)
		}
	}
}

func TestADrillsPasswordIsLookedForOnAServer(t *testing.T) {
	s := newSite(t)
	s.topology.Drills = map[model.DrillName]model.Drill{"held": {Service: "orders", Through: &model.Through{PasswordFile: "drill.password"}}}
	if _, text := s.examine("s1"); !strings.Contains(text, "failure secret: for drills.held.through.password_file") {
		t.Errorf("s1 should lack the password:\n%s", text)
	}
}

func TestARoundTripIsHeldToTheLease(t *testing.T) {
	for roundTrip, want := range map[time.Duration]summary.Level{80 * time.Millisecond: summary.LevelOK,
		300 * time.Millisecond: summary.LevelWarning, 1100 * time.Millisecond: summary.LevelFailure} {
		var found findings
		if (link{lease: 2 * time.Second}).judge(roundTrip, reply{}, &found); found[0].Level != want {
			t.Errorf("%s: got %+v, want %s", roundTrip, found, want)
		}
	}
}

func TestASlowAnswerIsNoClockOffset(t *testing.T) {
	sent := time.Unix(100, 900e6)
	for date, want := range map[int64]time.Duration{100: 0, 105: 0, 110: 4100 * time.Millisecond, 90: -9900 * time.Millisecond} {
		if got := (reply{sent: sent, date: time.Unix(date, 0), received: sent.Add(5 * time.Second)}).offset(); got != want {
			t.Errorf("a date of %d: got %s, want %s", date, got, want)
		}
	}
}

func TestTryingAnAddressLeavesItFree(t *testing.T) {
	address := newSite(t).address("s1")
	must.Do(t, tryBind(netip.MustParseAddrPort(address), unix.SOCK_STREAM))
	must.Do(t, must.Get(net.Listen("tcp", address)).Close())
}
