package repository_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestKeyFileReadsBack(t *testing.T) {
	private := newKey(t)
	for _, key := range []seal.Key{private, private.Public()} {
		parsed, err := seal.ParseKey(bytes.ReplaceAll(key.File(), []byte("\n"), []byte("\r\n")))
		must.Do(t, err)
		must.Equal(t, "the file", string(parsed.File()), string(key.File()))
	}
}

func TestSecretIsNeverPrinted(t *testing.T) {
	key := newKey(t)
	file := key.File()
	secret := string(file[bytes.Index(file, []byte("AGE-SECRET-KEY-1")):][16:40])
	_, cutErr := seal.ParseKey(file[:len(file)-5])
	must.Fail(t, cutErr, "copied in full")
	_, twiceErr := seal.ParseKey(slices.Concat(file, file))
	must.Fail(t, twiceErr, "found 2 lines")
	holder := struct{ key seal.Key }{key}
	if text := fmt.Sprintf("%v %#v %+v %#v %v %v %s", key, key, holder, holder, cutErr, twiceErr,
		key.Public().File()); strings.Contains(text, secret) {
		t.Errorf("the secret shows in %s", text)
	}
}
