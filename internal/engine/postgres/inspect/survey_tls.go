package inspect

import (
	"crypto/x509"
	"encoding/pem"
	"os"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/disk"
)

// surveyTLS reads the certificates that the settings name. They are public, unlike the key.
func surveyTLS(i postgres.Instance, s *model.DatabaseFacts) {
	if s.Settings["ssl"] == "on" {
		s.Certificates, s.ClientAuthorities = certificatesIn(i, s.Settings["ssl_cert_file"]), certificatesIn(i, s.Settings["ssl_ca_file"])
	}
}

func certificatesIn(i postgres.Instance, file string) (certificates [][]byte) {
	text, _ := os.ReadFile(disk.Resolve(i.DataDir, file))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, block.Bytes)
		}
	}
	return certificates
}
