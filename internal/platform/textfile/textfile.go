// Package textfile decodes text as editors and shells save it.
package textfile

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns UTF-8 with no byte-order mark, and with lines that end in "\n".
// It knows UTF-16 by its mark. Other bytes stay as they are, since they may be part of a secret.
func Decode(data []byte) string {
	// The decoders never fail: they replace what is not UTF-16.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
}
