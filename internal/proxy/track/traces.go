package track

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/proxy/wire"
)

const (
	computedName = "has a setting whose name was computed"
	maxSettings  = 256
	maxName      = 256
	// maxIdleUnnamed is the longest unnamed statement that is kept once it has been used.
	maxIdleUnnamed = 16 << 10
)

// Traces are what a client's messages tell of its session, and no query could.
type Traces struct {
	// Hidden says, in words that follow "it", why the session cannot be carried.
	Hidden   string
	settings map[string]bool
	// called is a Bloom filter of the functions that the client has named.
	called [64]uint64
	// unnamed is the Parse message of the unnamed statement, which pg_prepared_statements leaves out.
	unnamed []byte
	// unnamedGone is set if the backend has or had one that is not kept here.
	unnamedGone, carried bool
}

func (t *Traces) hide(why string) { t.Hidden = cmp.Or(t.Hidden, why) }

func (t *Traces) addSetting(name []byte) {
	if t.settings[string(name)] {
		return
	} else if len(t.settings) == maxSettings || len(name) > maxName {
		t.hide("has named too many custom settings")
		return
	} else if t.settings == nil {
		t.settings = map[string]bool{}
	}
	t.settings[string(name)] = true
}

// Settings lists the custom settings that the client has named.
func (t *Traces) Settings() []string { return slices.Collect(maps.Keys(t.settings)) }

// bit is FNV-1a, folding case.
func (t *Traces) bit(name []byte) (word *uint64, mask uint64) {
	hash := uint32(2166136261)
	for _, c := range name {
		hash = (hash ^ uint32(c|0x20)) * 16777619
	}
	hash ^= hash >> 16
	return &t.called[hash/64%uint32(len(t.called))], 1 << (hash % 64)
}

func (t *Traces) addCall(name []byte) {
	word, mask := t.bit(name)
	*word |= mask
}

// MayHaveCalled errs only towards yes.
func (t *Traces) MayHaveCalled(function string) bool {
	word, mask := t.bit([]byte(function))
	return *word&mask != 0
}

func (t *Traces) keepUnnamed(parse []byte) {
	t.unnamed, t.unnamedGone = append(t.unnamed[:0], parse...), false
}
func (t *Traces) dropUnnamed() { t.unnamed, t.unnamedGone = t.unnamed[:0], false }

func (t *Traces) boundUnnamed() {
	if len(t.unnamed) > maxIdleUnnamed {
		t.unnamed, t.unnamedGone = nil, true
	}
}

// Unnamed returns the message that made the unnamed statement, or nothing.
func (t *Traces) Unnamed() []byte { return bytes.Clone(t.unnamed) }

// Carried notes that the session has a new backend, and whether that lacks the unnamed statement.
func (t *Traces) Carried(withoutUnnamed bool) {
	t.carried, t.unnamedGone = true, t.unnamedGone || withoutUnnamed
}

// lacks names what an error shows to be missing since a move. Nearly every session has these, and nearly none uses them
// across transactions, so it is ended only if it does.
func (t *Traces) lacks(code wire.SQLState, routine string) string {
	switch {
	case !t.carried:
	case code == wire.NotYetDefined && (routine == "currval_oid" || routine == "lastval"):
		return "the last values of its sequences"
	case code == wire.NoSuchStatement && t.unnamedGone && routine != "FetchPreparedStatement":
		return "its unnamed statement"
	}
	return ""
}
