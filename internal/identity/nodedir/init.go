package nodedir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// Change is what [Init] did to a directory.
type Change string

// The changes.
const (
	Created   Change = "created"
	Updated   Change = "updated"
	Unchanged Change = "unchanged"
)

// Result lists the directories of a cluster: servers, then nodes and agents, then proxies, then people.
type Result struct {
	Cluster string  `json:"cluster"`
	Dirs    []Entry `json:"directories"`
	// BackupKey is the file without which no backup can be restored.
	BackupKey string `json:"backup_key"`
}

// Entry is one directory of a [Result].
type Entry struct {
	Name   model.MemberName `json:"name"`
	Role   model.Role       `json:"role"`
	Path   string           `json:"path"`
	Change Change           `json:"change"`
}

// Options adjust [Init].
type Options struct {
	// Lifetime is that of members' certificates. Zero keeps the one that they have.
	Lifetime time.Duration
	// BackupKey, if it is set, is used in place of a new one.
	BackupKey seal.Key
}

// Init makes a directory under out for every server, agent, proxy and role of a
// person. Run again, it keeps the authority, every key and all state, adds
// what is missing and brings the rest up to date.
func Init(topology model.Topology, out string, options Options) (Result, error) {
	lifetime := options.Lifetime
	authority, isNew, err := findAuthority(topology.Cluster, out)
	if err != nil {
		return Result{}, err
	}
	// Every directory is checked before any is written, so that a refusal changes nothing.
	specs := dirSpecs(topology)
	existing := make([]*pki.Credentials, len(specs))
	for i, spec := range specs {
		if existing[i], err = spec.inspect(out, authority); err != nil {
			return Result{}, err
		}
		if lifetime == 0 && existing[i] != nil && spec.Identity.Role.IsMember() {
			lifetime = existing[i].Certificate().Lifetime()
		}
	}
	authority = authority.WithLifetime(lifetime)
	backupKey, err := findBackupKey(out, options.BackupKey)
	if err != nil {
		return Result{}, err
	}
	if isNew {
		if err := saveAuthority(out, authority); err != nil {
			return Result{}, err
		}
	}
	// Admin has the key before anybody has its public half, wherever this is interrupted.
	result := Result{Cluster: topology.Cluster, BackupKey: adminDir(out).BackupKeyFile()}
	if _, err := writeKey(result.BackupKey, backupKey, 0o600); err != nil {
		return Result{}, err
	}
	for i, spec := range specs {
		change, err := spec.write(out, authority, existing[i], backupKey)
		if err != nil {
			return Result{}, err
		}
		result.Dirs = append(result.Dirs, Entry{spec.Identity.Name, spec.Identity.Role, spec.path(out), change})
	}
	return result, nil
}

func findAuthority(cluster, out string) (authority *pki.Authority, isNew bool, err error) {
	admin := adminDir(out).Path
	pair, err := readPair(admin, caFile, caKeyFile)
	if errors.Is(err, fs.ErrNotExist) {
		if used := filesNamed(out, manifestFile); len(used) > 0 {
			return nil, false, fmt.Errorf("%s is a node directory, but the authority that issued it is gone: %w; "+
				"put %s back, or choose another directory for a new cluster",
				filepath.Dir(used[0]), err, admin)
		}
		authority, err = pki.NewAuthority(cluster)
		return authority, true, err
	} else if err != nil {
		return nil, false, err
	}
	if authority, err = pki.LoadAuthority(pair); err != nil {
		return nil, false, fmt.Errorf("%s: %w", admin, err)
	}
	if authority.Cluster() != cluster {
		return nil, false, fmt.Errorf("%s holds the directories of cluster %q, not %q; choose another directory",
			out, authority.Cluster(), cluster)
	}
	authority, err = authority.Prolonged(time.Now())
	return authority, false, err
}

func saveAuthority(out string, authority *pki.Authority) error {
	admin := adminDir(out).Path
	if err := makeDir(admin); err != nil {
		return err
	}
	return writePair(admin, caFile, caKeyFile, authority.KeyPair())
}

// inspect returns the credentials in the spec's directory, nil if it has none.
func (s dirSpec) inspect(out string, authority *pki.Authority) (*pki.Credentials, error) {
	pair, err := readPair(s.path(out), certFile, keyFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	creds, err := pki.Load(authority.KeyPair().Cert, pair)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; remove its %s to have another issued", s.path(out), err, certFile)
	}
	if creds.Identity() != s.Identity {
		return nil, fmt.Errorf("%s belongs to %s, not %s; move it away, or choose another name", s.path(out), creds.Identity(), s.Identity)
	}
	return creds, nil
}

func (s dirSpec) write(out string, authority *pki.Authority, existing *pki.Credentials, backupKey seal.Key) (Change, error) {
	dir := Dir{Path: s.path(out)}
	if err := makeDir(dir.Path); err != nil {
		return "", err
	}
	if role := s.Identity.Role; role == model.RoleServer || role == model.RoleAgent {
		if err := os.MkdirAll(dir.HooksDir(), 0o700); err != nil {
			return "", err
		}
	}
	change, err := s.writeCredentials(dir, authority, existing)
	if err != nil {
		return "", err
	}
	delegated, err := s.writeIssuer(dir, authority)
	if err != nil {
		return "", err
	}
	if changed, err := s.writeBackupKey(dir, backupKey); err != nil {
		return "", err
	} else if (changed || delegated) && change == Unchanged {
		change = Updated
	}
	// The manifest comes last: it is what makes this a node directory.
	path := filepath.Join(dir.Path, manifestFile)
	if saved, _, err := durable.Load[manifest](path, manifestFormat); err == nil && reflect.DeepEqual(saved, s.manifest) {
		return change, nil
	}
	if change == Unchanged {
		change = Updated
	}
	return change, durable.Save(path, manifestFormat, s.manifest)
}

func (s dirSpec) writeCredentials(dir Dir, authority *pki.Authority, existing *pki.Credentials) (Change, error) {
	change := Unchanged
	if have, _ := os.ReadFile(dir.CAFile()); !bytes.Equal(have, authority.KeyPair().Cert) {
		change = Updated
		if err := durable.WriteFile(dir.CAFile(), authority.KeyPair().Cert, 0o644); err != nil {
			return "", err
		}
	}
	if existing == nil {
		pair, err := authority.Issue(s.Identity, s.hosts...)
		if err != nil {
			return "", err
		}
		return Created, writePair(dir.Path, certFile, keyFile, pair)
	}
	cert, err := authority.Reissue(existing, s.hosts...)
	if err != nil || cert == nil {
		return change, err
	}
	return Updated, durable.WriteFile(dir.CertFile(), cert, 0o644)
}

// writeIssuer gives a server an issuer unless it has a good one, and reports whether it did.
func (s dirSpec) writeIssuer(dir Dir, authority *pki.Authority) (bool, error) {
	if s.Identity.Role != model.RoleServer || !authority.AllowsIssuers() {
		return false, nil
	}
	if held, err := readPair(dir.Path, issuerFile, issuerKeyFile); err == nil && authority.HasIssuer(held) {
		return false, nil
	}
	pair, err := authority.NewIssuer(s.Identity.Name)
	if err != nil {
		return false, err
	}
	return true, writePair(dir.Path, issuerFile, issuerKeyFile, pair)
}

// makeDir makes a private directory in one that others may pass through, since
// each directory may go to a different owner.
func makeDir(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(path))
}

func writePair(dir, certName, keyName string, pair pki.KeyPair) error {
	if err := durable.WriteFile(filepath.Join(dir, keyName), pair.Key, 0o600); err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(dir, certName), pair.Cert, 0o644)
}
