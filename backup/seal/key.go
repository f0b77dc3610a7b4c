package seal

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"

	"github.com/failoverd/failoverd/internal/platform/textfile"
)

// Key is an age X25519 key pair, or its public half. However it is formatted,
// it prints as the public half.
type Key struct {
	recipient *age.X25519Recipient
	// identity is a function so that printing a struct with a Key in an unexported
	// field, which bypasses Format, cannot show it either.
	identity func() *age.X25519Identity
}

func privateKey(identity *age.X25519Identity) Key {
	return Key{identity.Recipient(), func() *age.X25519Identity { return identity }}
}

// GenerateKey makes a new key pair.
func GenerateKey() (Key, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return Key{}, fmt.Errorf("generating a backup key: %w", err)
	}
	return privateKey(identity), nil
}

// ParseKey reads a file that holds one key, private or public.
func ParseKey(text []byte) (Key, error) {
	var keys []string
	for line := range strings.Lines(textfile.Decode(text)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			keys = append(keys, line)
		}
	}
	if len(keys) != 1 {
		return Key{}, fmt.Errorf("not a backup key: found %d lines besides comments, and a key file has one, "+
			"which begins with AGE-SECRET-KEY-1 or age1", len(keys))
	}
	if identity, err := age.ParseX25519Identity(keys[0]); err == nil {
		return privateKey(identity), nil
	}
	if recipient, err := age.ParseX25519Recipient(keys[0]); err == nil {
		return Key{recipient: recipient}, nil
	}
	// The parsers' own errors may quote the secret.
	return Key{}, errors.New("not a backup key: expected a whole line that begins with AGE-SECRET-KEY-1 or age1; " +
		"check that the file was copied in full")
}

// Public returns the half that can write but not read.
func (k Key) Public() Key { return Key{recipient: k.recipient} }

// CanRead reports whether the key has its private half.
func (k Key) CanRead() bool { return k.identity != nil }

// File returns the text of a key file, which the age program also accepts.
func (k Key) File() []byte {
	if !k.CanRead() {
		return fmt.Appendf(nil, "# The public half of a backup key. It can write backups but not read them.\n%s\n", k)
	}
	return fmt.Appendf(nil, "# A backup key. Keep a copy somewhere safe: no backup can be restored without it.\n# public key: %s\n%s\n",
		k, k.identity())
}

// String returns the public key, and never the private one.
func (k Key) String() string {
	if k.recipient == nil {
		return "(no key)"
	}
	return k.recipient.String()
}

// Format implements [fmt.Formatter].
func (k Key) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, k.String()) }

// Owns reports whether an object with that recipient belongs to the key. With no key, all do.
func (k Key) Owns(recipient string) bool {
	return k.recipient == nil || recipient == "" || recipient == k.String()
}

// Missing is an error for the zero key.
func (k Key) Missing() error {
	if k.recipient == nil {
		return errors.New("there is no backup key; run `drctl init` again to make one")
	}
	return nil
}
