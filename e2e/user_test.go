//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// drctl's exit codes.
const (
	exitDone = iota
	exitFailed
	exitUsage
	exitRefused
	exitUnreachable
)

// result is how a program ended.
type result struct {
	t              testing.TB
	command        string
	code           int
	stdout, stderr string
}

// execute runs a program to its end, with more environment variables.
func execute(t testing.TB, env []string, program string, args ...string) (result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), &stdout, &stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 10*time.Second
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		err = nil
	}
	return result{t, cmd.String(), cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}, err
}

// expect fails the test unless the program ended with a code and said all the phrases.
func (r result) expect(code int, phrases ...string) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("%s: exit code %d, want %d\n%s%s", r.command, r.code, code, r.stdout, r.stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(r.stdout+r.stderr, phrase) {
			r.t.Errorf("%s does not say %q:\n%s%s", r.command, phrase, r.stdout, r.stderr)
		}
	}
	return r
}

// runOutside runs a program where the cluster's clients are.
func (c cluster) runOutside(program string, args ...string) (r result) {
	c.t.Helper()
	must.Do(c.t, c.At(lab.Outside, func() (err error) {
		r, err = execute(c.t, []string{"DRCTL_DIR=" + c.NodeDir("admin"), "AWS_EC2_METADATA_DISABLED=true"}, program, args...)
		return err
	}))
	return r
}

// drctl runs drctl as the admin.
func (c cluster) drctl(args ...string) result {
	c.t.Helper()
	return c.runOutside(drctl, args...)
}

// awaitDig waits until dig gets a member's address from each of the servers,
// over both UDP and TCP.
func (c cluster) awaitDig(name string, want lab.Member, servers ...lab.Member) {
	c.t.Helper()
	for _, server := range servers {
		for _, transport := range []string{"+notcp", "+tcp"} {
			c.await(fmt.Sprintf("%s to resolve %s to %s", server.Name, name, want.Name), func(context.Context) error {
				r := c.runOutside("dig", "-r", "@"+c.IP(server).String(), "-p", strconv.Itoa(lab.DNSPort), "+short", "+tries=1", transport, name, "A")
				return lab.Unless(strings.TrimSpace(r.stdout) == c.IP(want).String(), fmt.Sprintf("dig says %q", r.stdout+r.stderr))
			})
		}
	}
}

// awaitHTTP waits for a request from outside to get a status, and returns the body.
func (c cluster) awaitHTTP(method string, address netip.AddrPort, path string, status int) (body string) {
	c.t.Helper()
	client := http.Client{Transport: &http.Transport{DialContext: c.Dialer(lab.Outside), DisableKeepAlives: true}}
	url := "http://" + address.String() + path
	c.await(fmt.Sprintf("%s %s to answer %d", method, url, status), func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, method, url, nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		content, err := io.ReadAll(response.Body)
		body = string(content)
		return errors.Join(err, lab.Unless(response.StatusCode == status, response.Status+": "+body))
	})
	return body
}

// serve answers HTTP outside until the test ends.
func (c cluster) serve(address netip.AddrPort, handler http.Handler) {
	c.t.Helper()
	var listener net.Listener
	must.Do(c.t, c.At(lab.Outside, func() (err error) {
		listener, err = net.Listen("tcp", address.String())
		return err
	}))
	server := &http.Server{Handler: handler}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	c.t.Cleanup(func() {
		_ = server.Close()
		serving.Wait()
	})
}

// awaitLog waits for a member's log to have a phrase.
func (c cluster) awaitLog(m lab.Member, phrase string) {
	c.t.Helper()
	c.await(fmt.Sprintf("%s to log %q", m.Name, phrase), func(context.Context) error {
		log, err := os.ReadFile(c.LogFile(m))
		return errors.Join(err, lab.Unless(strings.Contains(string(log), phrase), "it has not"))
	})
}

// editedTopology writes a copy of the lab's topology file with replacements,
// given as pairs of old and new, and returns its path.
func (c cluster) editedTopology(pairs ...string) string {
	c.t.Helper()
	content, err := os.ReadFile(c.TopologyFile())
	must.Do(c.t, err)
	file := c.t.TempDir() + "/edited.yaml"
	must.Do(c.t, os.WriteFile(file, []byte(strings.NewReplacer(pairs...).Replace(string(content))), 0o600))
	return file
}
