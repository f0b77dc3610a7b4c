package dashboard

import (
	"net/http"
	"strings"
	"testing"
)

func TestOnlyTheSecretAddressOnThisHostIsAnswered(t *testing.T) {
	cluster := newFake("orders")
	s, other := serve(t, cluster), serve(t, cluster)
	origin := "http://" + s.listener.Addr().String()
	for name, c := range map[string]struct {
		method, address, host string
		want                  int
	}{
		"no secret":             {"GET", origin + "/", "", http.StatusForbidden},
		"an asset":              {"GET", origin + "/assets/style.css", "", http.StatusForbidden},
		"another's secret":      {"GET", origin + other.root, "", http.StatusForbidden},
		"most of the secret":    {"GET", origin + s.root[:len(s.root)-2], "", http.StatusForbidden},
		"a site's name":         {"GET", s.URL(), "example.com", http.StatusMisdirectedRequest},
		"a name that begins so": {"GET", s.URL(), "127.0.0.1.example.com:80", http.StatusMisdirectedRequest},
		"a write":               {"POST", s.URL(), "", http.StatusMethodNotAllowed},
	} {
		if reply, body := s.send(c.method, c.address, c.host); reply.StatusCode != c.want || strings.Contains(body, s.root) ||
			strings.Contains(body, s.instance) {
			t.Errorf("%s: got %s, want %d: %s", name, reply.Status, c.want, body)
		}
	}
	if cluster.called("overview") > 0 {
		t.Error("a refused request reached the cluster")
	}
	for _, host := range []string{"", "localhost:9999", "[::1]:9999"} {
		reply, _ := s.send(http.MethodGet, s.URL(), host)
		policy := reply.Header.Get("Content-Security-Policy")
		if reply.StatusCode != http.StatusOK || len(reply.Cookies()) > 0 || reply.Header.Get("Referrer-Policy") != "no-referrer" ||
			!strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("as %q: got %s with %v", host, reply.Status, reply.Header)
		}
	}
}
