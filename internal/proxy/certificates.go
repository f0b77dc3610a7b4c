//go:build linux

package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"sync"
	"time"

	"github.com/xdg-go/scram"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/proxy/login"
)

// certificates reads the one that clients are shown again each second, so that a renewal needs no restart.
type certificates struct {
	dir nodedir.Dir

	mu      sync.Mutex
	last    login.Certificate
	failure error
	read    time.Time
}

// current returns the last good one with an error too.
func (c *certificates) current(spec model.Proxy) (login.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) < time.Second {
		return c.last, c.failure
	}
	certFile, keyFile := c.dir.CertFile(), c.dir.KeyFile()
	if spec.CertFile != "" {
		certFile, keyFile = c.dir.Place(spec.CertFile), c.dir.Place(spec.KeyFile)
	}
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if c.read, c.failure = time.Now(), nil; err != nil {
		c.failure = fmt.Errorf("cannot read the certificate %s and its key: %w", certFile, err)
		return c.last, c.failure
	}
	// With a signature that allows for no binding, clients are offered none.
	binding, _ := scram.NewTLSServerEndpointBinding(&tls.ConnectionState{PeerCertificates: []*x509.Certificate{pair.Leaf}})
	c.last = login.Certificate{Binding: binding.Data, TLS: &tls.Config{
		Certificates: []tls.Certificate{pair}, NextProtos: []string{"postgresql"}, SessionTicketsDisabled: true,
	}}
	return c.last, nil
}
