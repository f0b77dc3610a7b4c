package rfc2136

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/dnsctl/owned"
	"github.com/failoverd/failoverd/internal/platform/textfile"
)

// Key is a TSIG key.
type Key struct {
	name, algorithm, secret string
}

// String leaves the secret out.
func (k Key) String() string { return fmt.Sprintf("%s (%s)", k.name, k.algorithm) }

var (
	keyBlock     = regexp.MustCompile(`key\s+"?([\w.-]+)"?\s*\{([^}]*)\}`)
	keyAlgorithm = regexp.MustCompile(`algorithm\s+"?([\w.-]+)`)
	keySecret    = regexp.MustCompile(`secret\s+"([^"]*)"`)
	algorithms   = []string{"hmac-sha1", "hmac-sha224", "hmac-sha256", "hmac-sha384", "hmac-sha512"}
)

// ParseKey reads a key from its secret in base64, or from what tsig-keygen prints,
// whose algorithm then counts. Its errors quote nothing of the text.
func ParseKey(name, algorithm, text string) (Key, error) {
	text = textfile.Decode([]byte(text))
	key := Key{owned.Host(name), algorithm, text}
	if blocks := keyBlock.FindAllStringSubmatch(text, -1); len(blocks) > 0 {
		at := slices.IndexFunc(blocks, func(block []string) bool { return owned.Host(block[1]) == key.name })
		if at < 0 {
			return Key{}, fmt.Errorf("it has no key named %s", key.name)
		}
		kind, secret := keyAlgorithm.FindStringSubmatch(blocks[at][2]), keySecret.FindStringSubmatch(blocks[at][2])
		if kind == nil || secret == nil {
			return Key{}, fmt.Errorf("its key %s lacks an algorithm or a secret", key.name)
		}
		key.algorithm, key.secret = owned.Host(kind[1]), secret[1]
	}
	key.secret = strings.Join(strings.Fields(key.secret), "")
	if raw, err := base64.StdEncoding.DecodeString(key.secret); err != nil || len(raw) == 0 {
		return Key{}, errors.New("it holds neither a secret in base64 nor the output of tsig-keygen")
	}
	if !slices.Contains(algorithms, key.algorithm) {
		return Key{}, fmt.Errorf("its algorithm is none of %s", strings.Join(algorithms, ", "))
	}
	return key, nil
}
