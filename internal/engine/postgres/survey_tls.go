package postgres

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
)

// surveyTLS reads the certificates that the settings name. They are public, unlike the key.
func (i Instance) surveyTLS(s *Survey) {
	if s.Settings["ssl"] == "on" {
		s.Certificates, s.ClientAuthorities = i.certificatesIn(s.Settings["ssl_cert_file"]), i.certificatesIn(s.Settings["ssl_ca_file"])
	}
}

func (i Instance) certificatesIn(file string) (certificates [][]byte) {
	if !filepath.IsAbs(file) {
		file = i.path(file)
	}
	text, _ := os.ReadFile(file)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, block.Bytes)
		}
	}
	return certificates
}
