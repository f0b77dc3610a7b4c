package probe

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/failoverd/failoverd/detector"
)

func TestHTTPProbeJudgesTheStatusOnANewConnection(t *testing.T) {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Location", "/500")
		w.WriteHeader(status)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	host := server.Listener.Addr().String()
	for status, want := range map[string]string{
		"200": "", "302": "", "400": host + " answered 400", "503": host + " answered 503", "429": "overloaded: " + host + " answered 429",
	} {
		probe := HTTP(server.URL+"/"+status, nil)
		for range 2 {
			got, err := "", probe.Check(t.Context())
			if err != nil {
				got = err.Error()
			}
			if got != want || errors.Is(err, detector.ErrOverloaded) != (status == "429") {
				t.Errorf("%s: got %q, want %q", status, got, want)
			}
		}
	}
	if got := connections.Load(); got != 10 {
		t.Errorf("10 calls made %d connections", got)
	}
}

func TestHungHTTPProbeEndsWithItsContextAndHidesTheQuery(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close()
	if err := HTTP(server.URL+"?key=secret", nil).Check(ctx); !errors.Is(err, context.Canceled) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

func TestHTTPSProbeTrustsOnlyItsRoots(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	roots := x509.NewCertPool()
	if HTTP(server.URL, &tls.Config{RootCAs: roots}).Check(t.Context()) == nil {
		t.Error("an unknown certificate passes")
	}
	roots.AddCert(server.Certificate())
	if err := HTTP(server.URL, &tls.Config{RootCAs: roots}).Check(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestTCPProbePassesOnlyWhileSomethingListens(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	probe := TCP(server.Listener.Addr().String())
	if err := probe.Check(t.Context()); err != nil {
		t.Error(err)
	}
	server.Close()
	if probe.Check(t.Context()) == nil {
		t.Error("a closed port passes")
	}
}
