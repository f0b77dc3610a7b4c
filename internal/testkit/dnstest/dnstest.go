//go:build unix

// Package dnstest runs BIND and Unbound for tests, with nothing of the host's configuration.
package dnstest

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// KeyName is the name of the TSIG key that may update a [BIND]'s zone.
const KeyName = "failoverd"

// Place is where a server runs.
type Place struct {
	Address netip.AddrPort
	// At calls a function in the address's network namespace.
	At func(func() error) error
}

// Loopback is a free port of this host.
func Loopback(t testing.TB) Place {
	t.Helper()
	for range 20 {
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		udp, err := net.ListenPacket("udp", tcp.Addr().String())
		if _ = tcp.Close(); err == nil && udp.Close() == nil {
			return Place{netip.MustParseAddrPort(tcp.Addr().String()), func(do func() error) error { return do() }}
		}
	}
	t.Fatal("found no port that is free for both TCP and UDP")
	return Place{}
}

// Run starts one of Debian's servers in a new directory that holds the files, and returns once its
// port takes connections. It ends with the test, which shows its output if it has failed.
func (p Place) Run(t testing.TB, files map[string]string, name string, args ...string) *exec.Cmd {
	t.Helper()
	program, err := exec.LookPath(name)
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/" + name); err != nil {
			pgtest.Missing(t, fmt.Errorf("scripts/install-test-tools installs %s: %w", name, err))
		}
	}
	// It is readable by all, for a server that gives up root.
	dir, err := os.MkdirTemp("", "failoverd-"+name+"-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	log, err := os.Create(filepath.Join(dir, "output"))
	for file, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), []byte(content), 0o644))
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	if err = errors.Join(err, os.Chmod(dir, 0o755)); err == nil {
		err = errors.Join(p.At(cmd.Start), log.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if output, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("%s said:\n%s", name, output[max(0, len(output)-3000):])
		}
	})
	p.await(t, name, func() error {
		conn, err := net.DialTimeout("tcp", p.Address.String(), time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return cmd
}

func (p Place) await(t testing.TB, what string, ready func() error) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if err := p.At(ready); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%s is not ready: %v", what, err)
		}
	}
}

// BIND is the primary of one zone.
type BIND struct {
	Place
	// Secret is the key in base64, and KeyFile has it as tsig-keygen prints it.
	Secret, KeyFile string
	process         *os.Process
}

// StartBIND serves a zone, which begins with some records in the form of a zone file.
func StartBIND(t testing.TB, at Place, zone, records string) BIND {
	t.Helper()
	secret := base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	cmd := at.Run(t, map[string]string{
		"tsig.key": fmt.Sprintf("key %q {\n\talgorithm hmac-sha256;\n\tsecret %q;\n};\n", KeyName, secret),
		"zone":     fmt.Sprintf("$TTL 5\n@ SOA ns admin 1 60 60 600 1\n@ NS ns\nns A %s\n%s\n", at.Address.Addr(), records),
		"named.conf": fmt.Sprintf(`include "tsig.key";
			options { pid-file none; session-keyfile none; listen-on port %d { %s; }; listen-on-v6 { none; };
				recursion no; dnssec-validation no; notify no; };
			controls { };
			zone %q { type primary; file "zone"; update-policy { grant %s zonesub A AAAA CNAME TXT; }; };`, at.Address.Port(), at.Address.Addr(), zone, KeyName),
	}, "named", "-g", "-4", "-n", "1", "-c", "named.conf")
	at.await(t, "the zone", func() error {
		reply, err := dns.ExchangeContext(context.Background(), new(dns.Msg).SetQuestion(dns.Fqdn(zone), dns.TypeSOA), at.Address.String())
		if err == nil && !reply.Authoritative {
			err = errors.New("it is not loaded")
		}
		return err
	})
	return BIND{at, secret, filepath.Join(cmd.Dir, "tsig.key"), cmd.Process}
}

// PID is that of the server's process.
func (b BIND) PID() int { return b.process.Pid }

// Freeze leaves the server's sockets open and silent until thaw is called.
func (b BIND) Freeze() (thaw func()) {
	_ = b.process.Signal(syscall.SIGSTOP)
	return func() { _ = b.process.Signal(syscall.SIGCONT) }
}

// StartUnbound runs a caching resolver that asks a zone's servers about everything.
func StartUnbound(t testing.TB, at Place, zone string, servers ...netip.AddrPort) {
	t.Helper()
	var stubs string
	for _, server := range servers {
		stubs += fmt.Sprintf("\tstub-addr: %s@%d\n", server.Addr(), server.Port())
	}
	at.Run(t, map[string]string{"unbound.conf": fmt.Sprintf(`server:
	interface: %s@%d
	access-control: 0.0.0.0/0 allow
	do-ip6: no
	username: ""
	chroot: ""
	directory: ""
	pidfile: ""
	use-syslog: no
	module-config: "iterator"
	do-not-query-localhost: no
remote-control:
	control-enable: no
stub-zone:
	name: %q
%s
forward-zone:
	name: "."
%s`, at.Address.Addr(), at.Address.Port(), dns.Fqdn(zone), stubs, strings.ReplaceAll(stubs, "stub-", "forward-"))}, "unbound", "-d", "-c", "unbound.conf")
}
