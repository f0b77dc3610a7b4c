package capacity

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/testkit/must"
)

// The tokens of the test, and of failoverd, which has only the documented role.
const adminToken, ownToken = "admin-token", "failoverd-token"

// apiServer is a real kube-apiserver on loopback, with no controller or node.
type apiServer struct {
	address, dir string
	transport    *http.Transport
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Do(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func startAPIServer(t *testing.T) apiServer {
	bin := os.Getenv("FAILOVERD_KUBE_BIN")
	if bin == "" {
		t.Skip("skipped: make test-kubernetes runs this test")
	}
	s := apiServer{address: freeAddress(t), dir: t.TempDir()}
	run := func(program string, args ...string) {
		log, err := os.Create(filepath.Join(s.dir, program+".log"))
		must.Do(t, err)
		cmd := exec.Command(filepath.Join(bin, program), args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, log, log
		must.Do(t, cmd.Start())
		t.Cleanup(func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), log.Close() })
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must.Do(t, err)
	must.Do(t, os.WriteFile(filepath.Join(s.dir, "sa.key"),
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600))
	must.Do(t, os.WriteFile(filepath.Join(s.dir, "tokens.csv"),
		[]byte(adminToken+",admin,1,system:masters\n"+ownToken+",failoverd,2\n"), 0o600))
	client, peer := "http://"+freeAddress(t), "http://"+freeAddress(t)
	run("etcd", "--data-dir=etcd", "--listen-client-urls="+client, "--advertise-client-urls="+client,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	_, port, _ := net.SplitHostPort(s.address)
	run("kube-apiserver", "--etcd-servers="+client, "--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--secure-port="+port, "--cert-dir=certs", "--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key",
		"--service-account-issuer=https://"+s.address, "--service-cluster-ip-range=10.0.0.0/24",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC")
	eventually(t, func() error {
		certificate, err := os.ReadFile(filepath.Join(s.dir, "certs", "apiserver.crt"))
		if err != nil {
			return err
		}
		s.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()}}
		s.transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(certificate)
		_, err = s.call(http.MethodGet, "/readyz", "")
		return err
	})
	return s
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			must.Do(t, err)
			return
		}
	}
}

// call is made as the admin. A body that is no patch may be YAML.
func (s apiServer) call(method, path, body string) ([]byte, error) {
	request, err := http.NewRequest(method, "https://"+s.address+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	request.Header.Set("Content-Type", "application/yaml")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s", method, path, reply)
	}
	return reply, err
}

func (s apiServer) do(t *testing.T, method, path, format string, args ...any) {
	t.Helper()
	_, err := s.call(method, path, fmt.Sprintf(format, args...))
	must.Do(t, err)
}

func fetch[T any](s apiServer, path string) (value T, err error) {
	reply, err := s.call(http.MethodGet, path, "")
	if err != nil {
		return value, err
	}
	return value, json.Unmarshal(reply, &value)
}
