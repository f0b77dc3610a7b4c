package rds

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/testkit/cloudtest"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// secured answers PostgreSQL's request for TLS, which a server on a socket cannot.
type secured struct {
	net.Listener
	settings *tls.Config
}

func (s secured) Accept() (net.Conn, error) {
	conn, err := s.Listener.Accept()
	if err != nil {
		return nil, err
	}
	// A failure here fails the handshake.
	_, _ = io.ReadFull(conn, make([]byte, 8))
	_, _ = conn.Write([]byte("S"))
	return tls.Server(conn, s.settings), nil
}

func TestLoginVerifiesTheEndpointAndSendsThePassword(t *testing.T) {
	server, dir, web := pgtest.Init(t), t.TempDir(), httptest.NewTLSServer(nil)
	web.Close()
	write := func(path string, content []byte) {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(filepath.Join(server.DataDir, "pg_hba.conf"), []byte("local all postgres trust\nlocal all all scram-sha-256\n"))
	write(filepath.Join(dir, "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}))
	server.Start()
	server.Exec("create role failoverd login password 'right'", "create schema failoverd authorization failoverd")
	for _, c := range []struct {
		host, password string
		want           error
	}{{"127.0.0.1", "right", nil}, {"127.0.0.1", "wrong", detector.ErrOverloaded}, {"127.0.0.2", "right", detector.ErrOverloaded}} {
		listener, err := net.Listen("tcp", c.host+":0")
		if err != nil {
			t.Fatal(err)
		}
		cloudtest.Serve(t, secured{listener, &tls.Config{Certificates: web.TLS.Certificates}}, server)
		write(filepath.Join(dir, "password"), []byte(c.password))
		d := Database{Dir: dir, Spec: model.Managed{
			Login:   model.Login{User: "failoverd", Database: "postgres", PasswordFile: "password", CAFile: "ca.pem"},
			Members: map[model.RegionName]model.ManagedMember{"a": {Endpoint: model.Address(listener.Addr().String())}},
		}}
		if reading, err := d.Probe(t.Context(), "a", true); !errors.Is(err, c.want) || reading.Beat.IsZero() != (c.want != nil) {
			t.Errorf("%s with the %s password: got %+v and %v", c.host, c.password, reading, err)
		}
	}
}
