package nodedir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// Signer returns what the directory can sign with: admin's authority or a server's issuer.
func (d Dir) Signer() (*pki.Authority, error) {
	cert, key, remedy := caFile, caKeyFile, "only the admin directory that drctl init made can sign credentials"
	if d.Identity.Role == model.RoleServer {
		cert, key, remedy = issuerFile, issuerKeyFile, "run drctl init again, and copy "+issuerFile+" and "+issuerKeyFile+" to the server"
	}
	pair, err := readPair(d.Path, cert, key)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, remedy)
	}
	if err := checkPrivate(filepath.Join(d.Path, key)); err != nil {
		return nil, err
	}
	return pki.LoadAuthority(pair)
}

// outliveExpiry lets whoever can go on with an expired certificate do so.
func (d Dir) outliveExpiry() error {
	expired := d.Credentials.Certificate().CheckCurrent(time.Now())
	switch {
	case expired == nil || d.Identity.Role == model.RoleAgent || d.Identity.Role == model.RoleProxy: // They ask the servers.
		return nil
	case d.Identity.Role == model.RoleServer || d.Identity.Role == model.RoleAdmin:
		if err := d.SelfSign(); err != nil {
			return errors.Join(expired, err)
		}
		return nil
	default:
		return fmt.Errorf("%w\n  an admin renews it with: drctl credentials renew %s", expired, d.Path)
	}
}

// SelfSign has the member sign a certificate for itself, which is kept only in
// memory. Without it, servers that were all off for long could never meet again.
func (d Dir) SelfSign() error {
	signer, err := d.Signer()
	if err != nil {
		return err
	}
	cert, err := signer.Renew(d.Credentials.Certificate())
	if err != nil {
		return err
	}
	next, err := credentialsWith(d.Path, cert)
	if err != nil {
		return err
	}
	return d.Credentials.SwitchTo(next)
}

// SavedCredentials returns the credentials that are on disk now.
func (d Dir) SavedCredentials() (*pki.Credentials, error) { return loadCredentials(d.Path) }

// Install checks a renewed certificate, saves it and puts it to use. The key
// stays, so one rename is the whole change and a crash leaves a matching pair.
func (d Dir) Install(cert []byte) error {
	next, err := credentialsWith(d.Path, cert)
	if err != nil {
		return err
	}
	if err := d.Credentials.CheckSuccessor(next); err != nil {
		return err
	}
	if err := durable.WriteFile(d.CertFile(), cert, 0o644); err != nil {
		return err
	}
	return d.Credentials.SwitchTo(next)
}

// Register tells the cluster of a person's certificate.
type Register func(pki.Certificate) error

// Issue makes a new directory for a person, signed by d's authority. If anything
// fails, no directory is left.
func (d Dir) Issue(person model.Identity, path string, register Register) (err error) {
	authority, err := d.Signer()
	if err != nil {
		return err
	}
	pair, err := authority.Issue(person)
	if err != nil {
		return err
	}
	cert, err := d.Credentials.Inspect(pair.Cert)
	if err != nil {
		return err
	}
	path = filepath.Clean(path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(path)
		}
	}()
	if err := errors.Join(
		durable.WriteFile(filepath.Join(path, caFile), authority.KeyPair().Cert, 0o644),
		writePair(path, certFile, keyFile, pair),
		durable.Save(filepath.Join(path, manifestFile), manifestFormat, manifest{Cluster: d.Cluster, Identity: person, Servers: d.Servers}),
		durable.SyncDir(filepath.Dir(path)),
	); err != nil {
		return err
	}
	return register(cert)
}

// Inspect reads the certificate in another directory of the cluster, which needs no other file.
func (d Dir) Inspect(path string) (pki.Certificate, error) {
	file := filepath.Join(path, certFile)
	text, err := os.ReadFile(file)
	if err != nil {
		return pki.Certificate{}, err
	}
	cert, err := d.Credentials.Inspect(text)
	if err != nil {
		return cert, fmt.Errorf("%s: %w", file, err)
	}
	return cert, nil
}

// Renew replaces the certificate that [Dir.Inspect] found, once the cluster has agreed.
func (d Dir) Renew(old pki.Certificate, path string, register Register) error {
	authority, err := d.Signer()
	if err != nil {
		return err
	}
	text, err := authority.Renew(old)
	if err != nil {
		return err
	}
	cert, err := d.Credentials.Inspect(text)
	if err != nil {
		return err
	}
	if err := register(cert); err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(path, certFile), text, 0o644)
}
