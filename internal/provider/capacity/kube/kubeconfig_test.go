package kube

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api"
)

const pluginVersion = "client.authentication.k8s.io/v1"

// site is an API server that says who has called it, and a directory with what is needed to.
type site struct {
	t        *testing.T
	url, dir string
	pem      map[string][]byte
}

func newSite(t *testing.T) site {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who := r.Header.Get("Authorization")
		if len(r.TLS.PeerCertificates) > 0 {
			who = "by certificate"
		}
		if strings.Contains(who, "revoked") {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, `{"message":%q}`, who)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	s := site{t, server.URL, t.TempDir(), map[string][]byte{
		"ca.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		"key":    pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	}}
	for name, content := range s.pem {
		s.write(name, string(content))
	}
	s.write("token", "from-file\n")
	return s
}

func (s site) write(name, content string) {
	if err := os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o700); err != nil {
		s.t.Fatal(err)
	}
}

func (s site) whoIs(client *Client, err error) string {
	var reply struct{ Message string }
	if err == nil {
		reply, err = Get[struct{ Message string }](s.t.Context(), client, "/")
	}
	if err != nil {
		return err.Error()
	}
	return reply.Message
}

func (s site) as(user string) string {
	s.write("config", fmt.Sprintf(`current-context: elsewhere
contexts: [{name: here, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: %q, certificate-authority: ca.crt}}]
users: [{name: u, user: %s}]`, s.url, user))
	return s.whoIs(FromFile(s.t.Context(), filepath.Join(s.dir, "config"), "here"))
}

func TestEachKindOfUserLogsInOrIsRefusedWithNoSecret(t *testing.T) {
	s, encode := newSite(t), base64.StdEncoding.EncodeToString
	s.write("fails", "#!/bin/sh\necho secret; echo the session has expired >&2; exit 1")
	s.write("babbles", "#!/bin/sh\necho secret")
	s.write("certifies", fmt.Sprintf("#!/bin/sh\ncase $KUBERNETES_EXEC_INFO in *%s*) cat <<'END'\n"+
		`{"kind":"ExecCredential","apiVersion":%q,"status":{"clientCertificateData":%q,"clientKeyData":%q}}`+"\nEND\nesac",
		s.url, pluginVersion, s.pem["ca.crt"], s.pem["key"]))
	plugin := func(rest string) string { return "{exec: {apiVersion: " + pluginVersion + ", command: " + rest + "}}" }
	inline := fmt.Sprintf("{client-certificate-data: %q, client-key-data: %q}", encode(s.pem["ca.crt"]), encode(s.pem["key"]))
	for _, test := range [][2]string{
		{"{token: plain}", "Bearer plain"},
		{"{tokenFile: token}", "Bearer from-file"},
		{"{client-certificate: ca.crt, client-key: key}", "by certificate"},
		{inline, "by certificate"},
		{"{client-certificate: ca.crt}", "the user's client certificate"},
		{"{client-key: key}", "the user's client certificate"},
		{"{client-certificate: ca.crt, client-key: token}", "the user's client certificate"},
		{"{tokenFile: absent}", "absent: no such file"},
		{"{token: revoked-secret}", "answered 401"},
		{"{token: secret, as: root}", "does not support"},
		{"{auth-provider: {name: oidc}}", "does not support"},
		{"{token: [secret]}", "config:4 is not a valid kubeconfig"},
		{plugin("./certifies, provideClusterInfo: true"), "by certificate"},
		{plugin("./fails"), `exit status 1: "the session has expired"`},
		{plugin("./babbles"), "printed no ExecCredential"},
	} {
		user, want := test[0], test[1]
		if got := s.as(user); !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %q, want %q", user, got, want)
		}
	}
	if got := s.whoIs(FromFile(t.Context(), filepath.Join(s.dir, "config"), "")); !strings.HasSuffix(got, `it has no context "elsewhere"`) {
		t.Errorf("got %q", got)
	}
	if got := s.whoIs(connect(&rest.Config{Host: s.url}, "")); !strings.Contains(got, "certificate signed by unknown authority") {
		t.Errorf("got %q", got)
	}
}

func TestUnsafeClusterIsRefusedWithNoSecret(t *testing.T) {
	s := newSite(t)
	s.write("empty", "")
	const server = "server: 'https://127.0.0.1:1'"
	for _, test := range []struct{ user, cluster, want string }{
		{"u", "server: 'http://127.0.0.1:1'", "not an https:// URL"},
		{"u", "server: 'https://me:secret@127.0.0.1:1'", "with no password"},
		{"u", server + ", proxy-url: 'ftp://me:secret@127.0.0.1:1'", "proxy-url is not"},
		{"u", server + ", certificate-authority: empty", "holds no PEM certificate"},
		{"u", server + ", certificate-authority: token", "certificate authority"},
		{"other", server, `it has no user "other"`},
	} {
		s.write("config", fmt.Sprintf(`contexts: [{name: c, context: {cluster: k, user: %s}}]
clusters: [{name: k, cluster: {%s}}]
users: [{name: u, user: {token: secret}}]`, test.user, test.cluster))
		got := s.whoIs(FromFile(t.Context(), filepath.Join(s.dir, "config"), "c"))
		if !strings.Contains(got, test.want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %q, want %q", test.cluster, got, test.want)
		}
	}
}

func TestHangingPluginEndsWithTheCall(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, _, err := logIn(ctx, &rest.Config{ExecProvider: &kubeconfig.ExecConfig{Command: "sleep", Args: []string{"600"}}})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestKubeconfigIsReadAsATopologyFileIs(t *testing.T) {
	const file = `current-context: c
contexts: [{name: c, context: {cluster: k, namespace: shop}}]
clusters: [{name: k, cluster: {server: "https://127.0.0.1:1"}}]
`
	s := newSite(t)
	s.write("config", "\ufeff"+strings.ReplaceAll(file, "\n", "\r\n"))
	if client, err := FromFile(t.Context(), filepath.Join(s.dir, "config"), ""); err != nil || client.Namespace != "shop" {
		t.Errorf("a file from Windows gave %v, %v", client, err)
	}
	bomb := "x0: &a0 [secret]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("x%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	s.write("config", file+bomb+"users: [{user: {token: *a9}}]\n")
	_, err := FromFile(t.Context(), filepath.Join(s.dir, "config"), "")
	if err == nil || !strings.HasSuffix(err.Error(),
		"config:9 is not a valid kubeconfig; expected YAML within the limits of a topology file") {
		t.Errorf("an alias bomb gave %v", err)
	}
}

func TestPluginRunsAgainOnlyWhenItsTokenExpiresOrIsRefused(t *testing.T) {
	s := newSite(t)
	s.write("get-token", `#!/bin/sh
case "$KUBERNETES_EXEC_INFO" in *'"interactive":false'*) ;; *) exit 1;; esac
echo >>"$0.runs"
printf '{"kind":"ExecCredential","apiVersion":"client.authentication.k8s.io/v1beta1","spec":{},'
printf '"status":{"token":"%s","expirationTimestamp":"%s"}}' "$1" "$UNTIL"`)
	for _, test := range []struct {
		token string
		lasts time.Duration
		runs  int
	}{{"long", 14 * time.Minute, 1}, {"short", 30 * time.Second, 3}, {"revoked", time.Hour, 3}} {
		s.write("get-token.runs", "")
		user := fmt.Sprintf("{exec: {apiVersion: %sbeta1, command: ./get-token, args: [%s], env: [{name: UNTIL, value: %q}]}}",
			pluginVersion, test.token, time.Now().Add(test.lasts).Format(time.RFC3339))
		for range 3 {
			if got := s.as(user); got != "Bearer "+test.token && test.token != "revoked" {
				t.Errorf("got %q", got)
			}
		}
		if runs, _ := os.ReadFile(filepath.Join(s.dir, "get-token.runs")); len(runs) != test.runs {
			t.Errorf("%s: it ran %d times, want %d", test.token, len(runs), test.runs)
		}
	}
}

func TestPodUsesItsServiceAccount(t *testing.T) {
	s := newSite(t)
	s.write("namespace", "shop")
	host, port, _ := net.SplitHostPort(strings.TrimPrefix(s.url, "https://"))
	t.Setenv("KUBERNETES_SERVICE_PORT", port)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if got := s.whoIs(InCluster(s.dir)); !strings.Contains(got, "not in a Kubernetes pod") {
		t.Errorf("got %q", got)
	}
	t.Setenv("KUBERNETES_SERVICE_HOST", host)
	client, err := InCluster(s.dir)
	if got := s.whoIs(client, err); got != "Bearer from-file" || client.Namespace != "shop" {
		t.Errorf("got %q", got)
	}
}
