package logins

import (
	"cmp"
	"crypto/hmac"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/xdg-go/scram"
	"github.com/xdg-go/stringprep"

	"github.com/failoverd/failoverd/internal/api"
)

var (
	md5Secret   = regexp.MustCompile(`^md5([0-9a-f]{32})$`)
	scramSecret = regexp.MustCompile(`^SCRAM-SHA-256\$(\d+):([^$]+)\$([^:]+):(.+)$`)
)

// stored is a role's secret.
type stored struct {
	// md5 is nil unless the secret is of that kind.
	md5 []byte
	// scram is a mock, which no key fits, unless the secret is of that kind.
	scram scram.StoredCredentials
}

func storedOf(user string, r role) stored {
	// This is PostgreSQL's own mock salt, so that no comparison with a direct login shows which roles exist.
	salt := sha256.Sum256(slices.Concat([]byte(user), r.nonce))
	s := stored{scram: scram.StoredCredentials{
		KeyFactors: scram.KeyFactors{Salt: string(salt[:16]), Iters: r.iterations},
		StoredKey:  make([]byte, sha256.Size), ServerKey: make([]byte, sha256.Size),
	}}
	if parts := md5Secret.FindStringSubmatch(r.password); parts != nil {
		s.md5 = []byte(parts[1])
	} else if keys, ok := parseSCRAM(r.password); ok {
		s.scram = keys
	}
	return s
}

func parseSCRAM(secret string) (scram.StoredCredentials, bool) {
	parts := scramSecret.FindStringSubmatch(secret)
	if parts == nil {
		return scram.StoredCredentials{}, false
	}
	iterations, err := strconv.Atoi(parts[1])
	decode := func(text string) []byte {
		raw, failure := base64.StdEncoding.DecodeString(text)
		err = cmp.Or(err, failure)
		return raw
	}
	keys := scram.StoredCredentials{
		KeyFactors: scram.KeyFactors{Salt: string(decode(parts[2])), Iters: iterations},
		StoredKey:  decode(parts[3]), ServerKey: decode(parts[4]),
	}
	return keys, err == nil && len(keys.StoredKey) == sha256.Size && len(keys.ServerKey) == sha256.Size
}

// open checks what a client has shown, and returns all that follows from it.
func (s stored) open(user string, shown api.LoginSecret) (api.LoginSecret, bool) {
	known := api.LoginSecret{Password: shown.Password}
	if s.md5 != nil {
		if known.MD5 = shown.MD5; len(shown.Password) > 0 {
			known.MD5 = md5Hex(shown.Password, []byte(user))
		}
		return known, hmac.Equal(known.MD5, s.md5)
	}
	if known.ClientKey = shown.ClientKey; len(shown.Password) > 0 {
		salted, err := pbkdf2.Key(sha256.New, prepared(string(shown.Password)), []byte(s.scram.Salt), s.scram.Iters, sha256.Size)
		if err != nil {
			return api.LoginSecret{}, false
		}
		known.ClientKey = sign(salted, "Client Key")
	}
	if hash := sha256.Sum256(known.ClientKey); !hmac.Equal(hash[:], s.scram.StoredKey) {
		return api.LoginSecret{}, false
	}
	known.ServerKey = s.scram.ServerKey
	return known, true
}

// prepared applies SASLprep. Like PostgreSQL, it leaves a password that cannot be prepared as it is.
func prepared(password string) string {
	if normal, err := stringprep.SASLprep.Prepare(password); err == nil && normal != "" && utf8.ValidString(password) {
		return normal
	}
	return password
}

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func md5Hex(secret, salt []byte) []byte {
	sum := md5.Sum(slices.Concat(secret, salt))
	return hex.AppendEncode(nil, sum[:])
}
