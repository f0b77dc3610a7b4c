package seal

import (
	"testing"

	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestHeaderThatWasReadIsWrittenWithOnlyItsStoredFields(t *testing.T) {
	stored := frameHeader(formatVersion, []byte(`{"name":"note"}`))
	o, err := ParseObject("note", stored)
	must.Do(t, err)
	line, err := o.Line()
	must.Do(t, err)
	must.Equal(t, "the header", string(line), string(stored))
}
