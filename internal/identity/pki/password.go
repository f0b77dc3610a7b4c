package pki

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Password is the holder's for a service's database. It follows from the key with
// which the credentials were loaded, so it is never sent to anybody.
func (c *Credentials) Password(service model.ServiceName) string {
	mac := hmac.New(sha256.New, c.secret)
	mac.Write([]byte("failoverd database password for " + service))
	return hex.EncodeToString(mac.Sum(nil))
}

// BoundTLS takes any certificate and shows none. It is only for a login with
// channel binding, by which each side proves that the other end of this very connection is its own.
func BoundTLS() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: true}
}
