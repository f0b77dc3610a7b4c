package doctor

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// startTLS answers at an address as far as a proxy does before a login, with a directory's certificate.
func (s *site) startTLS(at, dir string) {
	pair := must.Get(tls.LoadX509KeyPair(s.path(dir+"/node.crt"), s.path(dir+"/node.key")))
	listener := must.Get(net.Listen("tcp", s.address(at)))
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if _, err := io.ReadFull(conn, make([]byte, 8)); err == nil {
				_, _ = conn.Write([]byte("S"))
				_ = tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{pair}}).Handshake()
			}
			_ = conn.Close()
		}
	})
	s.Cleanup(func() { _ = listener.Close(); serving.Wait() })
}

// route has db1's agent answer a proxy.
func (s *site) route(err error) {
	mux := http.NewServeMux()
	api.Handle(mux, api.RouteNodeRoute, func(context.Context, api.Request[api.Empty]) (api.NodeRoute, error) {
		nodes := map[model.MemberName]api.ProxyNode{"db1": {Postgres: model.Address(s.address("pg"))}}
		return api.NodeRoute{Route: api.ProxyRoute{Epoch: 3, Nodes: nodes}}, err
	})
	s.handle("db1", s.path("db1"), mux)
}

func (s *site) giveCertificate(cert, key string) {
	proxy := s.topology.Proxies["web"]
	proxy.CertFile, proxy.KeyFile = cert, key
	s.topology.Proxies["web"] = proxy
}

func TestEachMistakeOfAProxyIsFound(t *testing.T) {
	for want, spoil := range map[string]func(*site){
		"failure topology: the file has no proxy web":        func(s *site) { delete(s.topology.Proxies, "web") },
		"warning topology: the file describes web otherwise": func(s *site) { s.giveCertificate("a.crt", "a.key") },
		"a.crt: no such file":                                func(s *site) { s.giveCertificate("a.crt", "a.key") },
		"private key does not match":                         func(s *site) { s.giveCertificate("../s1/node.crt", "../s2/node.key") },
		"ok certificate: clients get":                        func(s *site) { s.giveCertificate("../s1/node.crt", s.path("s1/node.key")) },
		"(listen) is in use by something else":               func(s *site) { s.startTLS("web", "s1") },
		"(listen) is in use, as it should be":                func(s *site) { s.startTLS("web", "web") },
		"as it should be while web runs": func(s *site) {
			s.giveCertificate("../s1/node.crt", "../s1/node.key")
			s.startTLS("web", "s1")
		},
		"ok route: db1 answers this proxy, and knows of epoch 3": func(s *site) { s.route(nil) },
		"failure route: db1 does not serve this proxy":           func(s *site) { s.route(model.Errorf(model.CodeForbidden, "no")) },
		"warning route: db1 has no route to give yet":            func(s *site) { s.route(model.Errorf(model.CodeUnavailable, "later")) },
		"refuse the connection: PostgreSQL of db1":               func(*site) {},
	} {
		t.Run("web", func(t *testing.T) {
			s := newSite(t)
			spoil(s)
			if _, text := s.examine("web"); !strings.Contains(text, want) {
				t.Errorf("want %q in:\n%s", want, text)
			}
		})
	}
}

func TestAProxyNeedsNoFileAndNothingThatServersOrAgentsNeed(t *testing.T) {
	s := newSite(t)
	s.route(nil)
	listener := must.Get(net.Listen("tcp", s.address("pg")))
	defer listener.Close()
	must.Do(t, os.Remove(s.path("backups")))
	for _, topology := range []*model.Topology{nil, &s.topology} {
		report := Examine(t.Context(), s.path("web"), topology)
		reached := slices.ContainsFunc(report.Findings, func(f summary.Finding) bool {
			return f.Message == "PostgreSQL of db1 at "+s.address("pg")+" accepts connections"
		})
		foreign := slices.ContainsFunc(report.Findings, func(f summary.Finding) bool {
			return !slices.Contains(strings.Fields("certificate topology user directory address link route"), f.Check)
		})
		if !report.OK || !reached || foreign {
			t.Errorf("got %+v", report)
		}
	}
}
