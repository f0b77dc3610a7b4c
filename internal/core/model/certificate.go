package model

import (
	"slices"
	"strings"
	"time"
)

// Certificate is what the readiness checks compare of an X.509 certificate.
type Certificate struct {
	// Subject and Issuer are in words.
	Subject, Issuer string
	// Key is the same for certificates of one public key, and Authority for those that one authority has signed.
	Key, Authority string
	SelfSigned     bool
	NotAfter       time.Time
	DNSNames       []string
}

// CoversHost reports whether a certificate for the given names, which may start with a wildcard, is good for a host.
func CoversHost(names []string, host string) bool {
	host = strings.TrimSuffix(host, ".")
	_, parent, _ := strings.Cut(host, ".")
	return slices.ContainsFunc(names, func(name string) bool {
		return strings.EqualFold(name, host) || (parent != "" && strings.EqualFold(name, "*."+parent))
	})
}
