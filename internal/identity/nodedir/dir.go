// Package nodedir makes and reads the directories that hold all that a server,
// an agent, a proxy or a person needs to take part in a cluster.
package nodedir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const (
	manifestFile   = "node.json"
	manifestFormat = 1
	caFile         = "ca.crt"
	caKeyFile      = "ca.key"
	certFile       = "node.crt"
	keyFile        = "node.key"
	issuerFile     = "issuer.crt"
	issuerKeyFile  = "issuer.key"
)

// Dir is an opened node directory.
type Dir struct {
	// Path is absolute.
	Path     string
	Cluster  string
	Identity model.Identity
	// Address, DNS and Health are where the member listens. A person has none.
	Address, DNS, Health model.Address
	Servers              map[model.MemberName]model.Address
	Credentials          *pki.Credentials
	// Standalone is set for an agent with no database.
	Standalone bool
	// Proxy is set for a proxy.
	Proxy *model.ProxySeed
}

// manifest is the content of node.json.
type manifest struct {
	Cluster    string                             `json:"cluster"`
	Identity   model.Identity                     `json:"identity"`
	Address    model.Address                      `json:"address,omitempty"`
	DNS        model.Address                      `json:"dns,omitempty"`
	Health     model.Address                      `json:"health,omitempty"`
	Servers    map[model.MemberName]model.Address `json:"servers"`
	Standalone bool                               `json:"standalone,omitempty"`
	Proxy      *model.ProxySeed                   `json:"proxy,omitempty"`
}

// CAFile is the certificate of the cluster's authority.
func (d Dir) CAFile() string { return filepath.Join(d.Path, caFile) }

// CertFile is the member's or the person's certificate.
func (d Dir) CertFile() string { return filepath.Join(d.Path, certFile) }

// KeyFile is the member's or the person's private key.
func (d Dir) KeyFile() string { return filepath.Join(d.Path, keyFile) }

// Place returns a path from the topology, which starts at the directory if it is relative.
func (d Dir) Place(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(d.Path, path)
}

// HooksDir holds the executables that a topology may name.
func (d Dir) HooksDir() string { return filepath.Join(d.Path, "hooks") }

// StateDir is where the member keeps its state. [Init] never makes it: its
// absence is how a member knows that it has no history.
func (d Dir) StateDir() string { return filepath.Join(d.Path, "state") }

// The file in [Dir.StateDir] that holds an agent's assignment, and its format.
const (
	AssignmentFile   = "assignment.json"
	AssignmentFormat = 1
)

// Open reads a node directory and checks that its parts belong together.
func Open(path string) (Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return Dir{}, err
	}
	saved, found, err := durable.Load[manifest](filepath.Join(path, manifestFile), manifestFormat)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return Dir{}, fmt.Errorf("%w; run as the directory's owner, or change that with chown -R", err)
	case err != nil && !errors.Is(err, syscall.ENOTDIR):
		return Dir{}, err
	case !found:
		return Dir{}, fmt.Errorf("%s is not a node directory: it has no %s; use one that drctl init made, such as nodes/admin or nodes/s1",
			path, manifestFile)
	}
	if err := checkPrivate(filepath.Join(path, keyFile)); err != nil {
		return Dir{}, err
	}
	creds, err := loadCredentials(path)
	if err != nil {
		return Dir{}, err
	}
	if creds.Identity() != saved.Identity || creds.Cluster() != saved.Cluster {
		return Dir{}, fmt.Errorf("%s: %s is for %s of cluster %q, but %s is for %s of cluster %q; copy the whole directory again",
			path, manifestFile, saved.Identity, saved.Cluster, certFile, creds.Identity(), creds.Cluster())
	}
	dir := Dir{
		Path: path, Cluster: saved.Cluster, Identity: saved.Identity,
		Address: saved.Address, DNS: saved.DNS, Health: saved.Health,
		Servers: saved.Servers, Credentials: creds, Standalone: saved.Standalone, Proxy: saved.Proxy,
	}
	return dir, dir.outliveExpiry()
}

func checkPrivate(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if mode := info.Mode().Perm(); mode&0o077 != 0 {
		return fmt.Errorf("the key %s is open to other users (mode %04o); run: chmod 600 %s", path, mode, path)
	}
	return nil
}

func loadCredentials(path string) (*pki.Credentials, error) {
	cert, err := os.ReadFile(filepath.Join(path, certFile))
	if err != nil {
		return nil, err
	}
	return credentialsWith(path, cert)
}

// credentialsWith joins a certificate to a directory's key and authority.
func credentialsWith(path string, cert []byte) (*pki.Credentials, error) {
	authority, err := os.ReadFile(filepath.Join(path, caFile))
	if err != nil {
		return nil, err
	}
	key, err := os.ReadFile(filepath.Join(path, keyFile))
	if err != nil {
		return nil, err
	}
	creds, err := pki.Load(authority, pki.KeyPair{Cert: cert, Key: key})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return creds, nil
}

func readPair(dir, certName, keyName string) (pki.KeyPair, error) {
	cert, err := os.ReadFile(filepath.Join(dir, certName))
	if err != nil {
		return pki.KeyPair{}, err
	}
	key, err := os.ReadFile(filepath.Join(dir, keyName))
	return pki.KeyPair{Cert: cert, Key: key}, err
}

// MemberFile, in the state directory, has a member's admission and what it has promised.
const MemberFile = "member.json"

// GaveUpFile, in the state directory, has the last epoch that an agent gave up.
const GaveUpFile = "gave-up.json"

// admissionFiles are what a member has promised and been told since it was admitted.
var admissionFiles = []string{MemberFile, AssignmentFile, GaveUpFile}

// DamagedState lists the files of a member's admission that cannot be read.
func (d Dir) DamagedState() (files []string) {
	for _, name := range admissionFiles {
		file := filepath.Join(d.StateDir(), name)
		if text, err := os.ReadFile(file); err == nil && !json.Valid(text) {
			files = append(files, file)
		}
	}
	return files
}

// SetDamagedStateAside has a member with such a file admitted again, like one that has lost its disk. That is safe
// whatever the file said: the new admission waits for the old one's promises to run out, and takes over none of its epochs.
func (d Dir) SetDamagedStateAside(log *slog.Logger) error {
	damaged := d.DamagedState()
	if len(damaged) == 0 {
		return nil
	}
	log.Error("setting damaged state aside, to be admitted again", "files", damaged)
	// The admission goes first, and durably, so that a crash cannot leave it with less than it has promised.
	for _, file := range append([]string{filepath.Join(d.StateDir(), MemberFile)}, damaged...) {
		if err := os.Rename(file, file+".damaged"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := durable.SyncDir(d.StateDir()); err != nil {
			return err
		}
	}
	return nil
}
