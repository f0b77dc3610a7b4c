package inspect

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"

	"github.com/failoverd/failoverd/internal/engine/postgres"
)

// surveyTLS reads the certificates that the settings name. They are public, unlike the key.
func surveyTLS(i postgres.Instance, s *Survey) {
	if s.Settings["ssl"] == "on" {
		s.Certificates, s.ClientAuthorities = certificatesIn(i, s.Settings["ssl_cert_file"]), certificatesIn(i, s.Settings["ssl_ca_file"])
	}
}

func certificatesIn(i postgres.Instance, file string) (certificates [][]byte) {
	if !filepath.IsAbs(file) {
		file = i.Path(file)
	}
	text, _ := os.ReadFile(file)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, block.Bytes)
		}
	}
	return certificates
}
