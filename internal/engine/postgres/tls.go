package postgres

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// IsOn reads a boolean setting, of which PostgreSQL takes any clear beginning.
func IsOn(value string) bool {
	value = strings.ToLower(value)
	return value == "on" || value == "1" || value != "" && (strings.HasPrefix("true", value) || strings.HasPrefix("yes", value))
}

// ownSettings returns what the instance's owner has set, in its files and in the topology.
func (i Instance) ownSettings(s Settings) map[string]string {
	values := map[string]string{}
	if s.Inherited != nil {
		// Configure reports a file that cannot be read.
		main, _ := pgconf.ReadSettings(i.MainFile())
		auto, _ := i.AutoSettings()
		for _, layer := range []map[string]string{main, i.ParkedTLS(), auto, s.Inherited.Settings} {
			maps.Copy(values, layer)
		}
	}
	maps.Copy(values, s.Parameters)
	return values
}

// plain reports whether the owner's clients have no TLS but that which failoverd turns on for its own traffic.
func (i Instance) plain(s Settings) bool {
	return s.Passwords && s.Inherited != nil && s.Parameters["ssl_cert_file"] == "" && !IsOn(i.ownSettings(s)["ssl"])
}

var (
	// clientAuthority are the settings by which clients' certificates are judged.
	clientAuthority = []string{"ssl_ca_file", "ssl_crl_file", "ssl_crl_dir"}
	// usualTLS are the defaults of the settings that could keep failoverd's certificate from being served.
	usualTLS = map[string]string{
		"ssl_ca_file": "", "ssl_crl_file": "", "ssl_crl_dir": "", "ssl_dh_params_file": "", "ssl_passphrase_command": "",
		"ssl_ciphers": "HIGH:MEDIUM:+3DES:!aNULL", "ssl_min_protocol_version": "TLSv1.2", "ssl_max_protocol_version": "",
	}
)

// tlsSettings returns the least that failoverd must set for its traffic to be
// encrypted, and the owner's files that the node has to do without.
func (i Instance) tlsSettings(s Settings) (values map[string]string, lacking []string) {
	values = map[string]string{"ssl": "on", "ssl_cert_file": s.Certificates.Cert, "ssl_key_file": s.Certificates.Key}
	if !s.Passwords {
		if values["ssl_ca_file"] = s.Certificates.CA; s.Inherited != nil {
			values["ssl_ca_file"] = i.ClientCAFile()
		}
		// With any revocation list, OpenSSL wants one from the cluster's authority, which has none.
		values["ssl_crl_file"], values["ssl_crl_dir"] = "", ""
		return values, nil
	}
	own, plain := i.ownSettings(s), i.plain(s)
	brought := s.Parameters["ssl_cert_file"] != "" || s.Inherited != nil && !plain
	own["ssl_cert_file"], own["ssl_key_file"] = cmp.Or(own["ssl_cert_file"], "server.crt"), cmp.Or(own["ssl_key_file"], "server.key")
	before, _ := pgconf.ReadSettings(i.Path(pgconf.SettingsFile))
	lacks := func(names ...string) bool {
		had := len(lacking)
		for _, name := range names {
			// A server goes on with what it has read while a file is being replaced.
			value, overridden := before[name]
			inUse := s.Running && (!overridden || value == own[name])
			if file := pgconf.Beside(i.AutoFile(), own[name]); own[name] != "" && !inUse && !readable(file) {
				lacking = append(lacking, file)
			}
		}
		return len(lacking) > had
	}
	if brought && !lacks("ssl_cert_file", "ssl_key_file") {
		clear(values)
		if s.Inherited == nil || !IsOn(own["ssl"]) {
			values["ssl"] = "on"
		}
	} else {
		for name, usual := range usualTLS {
			if _, set := own[name]; set && s.Parameters[name] == "" && (plain || !slices.Contains(clientAuthority, name)) {
				values[name], own[name] = usual, usual
			}
		}
		if s.Inherited != nil && IsOn(own["ssl"]) {
			// Its place in postgresql.auto.conf stays the owner's.
			delete(values, "ssl")
		}
	}
	// An authority without its revocation lists would let revoked clients in.
	if lacks(clientAuthority...) {
		for _, name := range clientAuthority {
			values[name] = ""
		}
	}
	return values, lacking
}

func readable(file string) bool {
	opened, err := os.Open(file)
	return err == nil && opened.Close() == nil
}

// Served reads the certificate of a node whose TLS is its owner's.
func (i Instance) Served(s Settings) (served model.ServedTLS, err error) {
	if !s.Passwords || i.plain(s) {
		return served, nil
	}
	values, lacking := i.tlsSettings(s)
	own := i.ownSettings(s)
	maps.Copy(own, values)
	served.ClientCA, served.Lacking = own["ssl_ca_file"] != "", lacking
	file := pgconf.Beside(i.AutoFile(), cmp.Or(own["ssl_cert_file"], "server.crt"))
	text, err := os.ReadFile(file)
	if err != nil {
		return served, fmt.Errorf("cannot read the server's certificate: %w", err)
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			served.Issuer, served.Hosts = cert.Issuer.String(), cert.DNSNames
			if len(served.Hosts) == 0 {
				served.Hosts = []string{cert.Subject.CommonName} // So libpq takes it.
			}
			for _, address := range cert.IPAddresses {
				served.Hosts = append(served.Hosts, address.String())
			}
			if file == s.Certificates.Cert {
				served.Issuer = "failoverd" // Any server may have signed it.
			}
			return served, CheckBindable(cert)
		}
	}
	return served, fmt.Errorf("%s holds no certificate that failoverd can read", file)
}

// CheckBindable says why no login could be bound to a certificate.
func CheckBindable(cert *x509.Certificate) error {
	if cert.SignatureAlgorithm == x509.PureEd25519 || cert.SignatureAlgorithm == x509.UnknownSignatureAlgorithm {
		return fmt.Errorf("PostgreSQL has no channel binding for the signature on the certificate %s, and failoverd's logins need it; "+
			"use one that is signed with RSA or ECDSA", cert.Subject)
	}
	return nil
}

// A clone has its owner's postgresql.auto.conf, which wins over failoverd's file and may name
// certificates that the node lacks. Such settings wait in a file that PostgreSQL does not read.

const parkedFile = "failoverd_parked.conf"

// ParkedTLS returns the settings that are out of postgresql.auto.conf until the node can use them.
func (i Instance) ParkedTLS() map[string]string {
	parked, _ := pgconf.ReadSettings(i.Path(parkedFile))
	return parked
}

// parkTLS takes out of postgresql.auto.conf what failoverd must override, and puts back what it no longer must.
func (i Instance) parkTLS(s Settings) (changed bool, err error) {
	auto, err := i.AutoSettings()
	if err != nil {
		return false, err
	}
	ours, _ := i.tlsSettings(s)
	parked, out, back := i.ParkedTLS(), map[string]string{}, map[string]string{}
	for name, own := range ours {
		if theirs, set := auto[name]; set && theirs != own && (name != "ssl" || !IsOn(theirs)) {
			out[name] = theirs
		}
	}
	staying := maps.Clone(out)
	for name, value := range parked {
		_, setSince := auto[name]
		if _, overridden := ours[name]; overridden && !setSince {
			staying[name] = value
		} else if !setSince {
			back[name] = value
		}
	}
	if len(out) == 0 && maps.Equal(staying, parked) {
		return false, nil
	}
	// At any moment each setting is in at least one of the two files.
	maps.Copy(parked, out)
	if err := i.writeParked(parked); err != nil {
		return false, err
	}
	if err := i.EditAuto(out, back); err != nil {
		return false, err
	}
	return true, i.writeParked(staying)
}

func (i Instance) writeParked(values map[string]string) error {
	if len(values) == 0 {
		return os.RemoveAll(i.Path(parkedFile))
	}
	const says = "# The failoverd agent puts these back in postgresql.auto.conf once this node can use them.\n"
	return durable.WriteFile(i.Path(parkedFile), []byte(says+pgconf.FormatParameters(values)), 0o600)
}
