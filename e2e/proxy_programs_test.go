//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/netip"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// appEnv points a client at an address, as the role app.
func appEnv(at netip.AddrPort, more ...string) []string {
	return append([]string{
		"PGHOST=" + at.Addr().String(), fmt.Sprint("PGPORT=", at.Port()), "PGDATABASE=postgres", "PGUSER=app", "PGPASSWORD=" + appPassword,
	}, more...)
}

// clientProgram runs beside a test, among the lab's clients.
type clientProgram struct {
	cluster
	cmd    *exec.Cmd
	input  io.Closer
	output strings.Builder
	// ended is closed once err and output may be read.
	ended chan struct{}
	err   error
}

func (c cluster) startClient(env []string, program string, args ...string) *clientProgram {
	c.t.Helper()
	p := &clientProgram{cluster: c, cmd: exec.CommandContext(c.t.Context(), program, args...), ended: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = slices.Concat(pgbin.Environment(), env, []string{"LC_ALL=C"}), &p.output, &p.output
	p.input, p.err = p.cmd.StdinPipe()
	must.Do(c.t, p.err, c.At(lab.Outside, p.cmd.Start))
	go func() {
		p.err = p.cmd.Wait()
		close(p.ended)
	}()
	c.t.Cleanup(func() { <-p.ended })
	return p
}

func (c cluster) startTool(env []string, name string, args ...string) *clientProgram {
	return c.startClient(env, filepath.Join(c.Postgres, name), args...)
}

func (p *clientProgram) requireRunning() {
	p.t.Helper()
	select {
	case <-p.ended:
		p.t.Fatalf("%s has ended early: %v\n%s", p.cmd, p.err, &p.output)
	default:
	}
}

// wait returns the output of a program that has succeeded.
func (p *clientProgram) wait() string {
	p.t.Helper()
	if <-p.ended; p.err != nil {
		p.t.Fatalf("%s: %v\n%s", p.cmd, p.err, &p.output)
	}
	return p.output.String()
}

// stop lets a program finish its transaction, and returns its output.
func (p *clientProgram) stop() string {
	p.t.Helper()
	p.requireRunning()
	if filepath.Base(p.cmd.Path) == "pgbench" {
		// That is how it learns that its --time is up.
		must.Do(p.t, p.cmd.Process.Signal(syscall.SIGALRM))
	} else {
		must.Do(p.t, p.input.Close())
	}
	return p.wait()
}

// numberAfter finds the number that follows a label.
func (c cluster) numberAfter(label, text string) float64 {
	c.t.Helper()
	found := regexp.MustCompile(regexp.QuoteMeta(label) + ` ([\d.e+]+)`).FindStringSubmatch(text)
	must.Do(c.t, lab.Unless(found != nil, fmt.Sprintf("no %q in %s", label, text)))
	number, err := strconv.ParseFloat(found[1], 64)
	must.Do(c.t, err)
	return number
}

// proxyEvents is the proxy's own count of an outcome.
func (c cluster) proxyEvents(outcome metrics.ProxyOutcome) int {
	c.t.Helper()
	series := fmt.Sprintf(`proxy_events_total{member=%q,outcome=%q,service=%q}`, lab.Web.Name, outcome, lab.Service)
	return int(c.numberAfter(series, c.awaitMetrics(lab.Web, series)))
}

// startPgBouncer pools the role app's sessions to an address, over TLS.
func (c cluster) startPgBouncer(to netip.AddrPort) netip.AddrPort {
	place := c.outside(7001)
	place.Run(c.t, map[string]string{
		"userlist.txt": fmt.Sprintf("\"app\" %q\n", appPassword),
		"pgbouncer.ini": fmt.Sprintf(`[databases]
* = host=%s port=%d
[pgbouncer]
listen_addr = %s
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = userlist.txt
pool_mode = session
default_pool_size = 100
server_tls_sslmode = require
`, to.Addr(), to.Port(), place.Address.Addr(), place.Address.Port()),
	}, "pgbouncer", "-u", "nobody", "pgbouncer.ini")
	return place.Address
}
