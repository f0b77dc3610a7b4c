package nodedir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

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
