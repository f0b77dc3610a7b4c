package doctor

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/internal/platform/fields"
)

// ownCertificateNotice is how long before its end the owner's certificate is warned of. failoverd cannot renew it.
const ownCertificateNotice = 14 * 24 * time.Hour

// checkOwnCertificate returns the certificate that the owner gave the proxy for its clients, or nil.
func (e *exam) checkOwnCertificate() *x509.Certificate {
	const check, renew = "certificate", "put a current certificate there"
	if e.proxy.CertFile == "" {
		return nil
	}
	path := e.dir.Place(e.proxy.CertFile)
	pair, err := tls.LoadX509KeyPair(path, e.dir.Place(e.proxy.KeyFile))
	if err != nil {
		e.fail(check, "put the certificate and its key on this host, in PEM, where the daemon's user can read them",
			"tls.cert and tls.key cannot be used: %v", err)
		return nil
	}
	e.checkFile(fields.Text{Value: e.proxy.KeyFile, Path: "tls.key"})
	switch until := pair.Leaf.NotAfter.UTC().Format(time.DateTime + " UTC"); {
	case time.Now().Before(pair.Leaf.NotBefore):
		e.fail(check, fixClock, "by this host's clock, %s is not valid yet", path)
	case time.Now().After(pair.Leaf.NotAfter):
		e.fail(check, renew, "%s expired at %s", path, until)
	case time.Until(pair.Leaf.NotAfter) < ownCertificateNotice:
		e.warn(check, renew, "%s ends at %s", path, until)
	default:
		e.ok(check, "clients get %s, valid until %s", path, until)
	}
	return pair.Leaf
}

func (e *exam) checkProxyListeners(ctx context.Context, own *x509.Certificate) {
	// Each address is asked, since something else may have one of them while the proxy has the rest.
	ours := make([]bool, len(e.proxy.Listen))
	taken := make([]bool, len(e.proxy.Listen))
	for i, listener := range e.proxy.Listen {
		if ip, err := ownIP(ctx, listener.Address); err == nil && errors.Is(tryBind(ip, unix.SOCK_STREAM), unix.EADDRINUSE) {
			taken[i], ours[i] = true, e.isProxyAt(ctx, ip.String(), own)
		}
	}
	e.running = slices.Contains(ours, true)
	for i, listener := range e.proxy.Listen {
		e.checkListener(ctx, "listen", listener.Address, ours[i] || e.running && !taken[i], unix.SOCK_STREAM)
	}
	e.checkListener(ctx, "health", e.proxy.Health, e.running, unix.SOCK_STREAM)
}

// isProxyAt starts TLS as a PostgreSQL client does, and knows the proxy by its certificate. It sends no login.
func (e *exam) isProxyAt(ctx context.Context, address string, own *x509.Certificate) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline)                     // It fails only on a closed connection.
	request, _ := new(pgproto3.SSLRequest).Encode(nil) // It has no field that could be wrong.
	var answer [1]byte
	if _, err := conn.Write(request); err != nil {
		return false
	} else if _, err := io.ReadFull(conn, answer[:]); err != nil || answer[0] != 'S' {
		return false
	}
	if own == nil {
		return tls.Client(conn, e.dir.Credentials.ClientTLS(e.dir.Identity)).Handshake() == nil
	}
	// The owner's authority is not known here, and nothing is sent that needs protecting.
	secured := tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
	return secured.Handshake() == nil && bytes.Equal(secured.ConnectionState().PeerCertificates[0].RawSubject, own.RawSubject)
}
