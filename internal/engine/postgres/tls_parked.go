package postgres

// A clone has its owner's postgresql.auto.conf, which wins over failoverd's file and may name
// certificates that the node lacks. Such settings wait in a file that PostgreSQL does not read.

import (
	"maps"
	"os"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const parkedFile = "failoverd_parked.conf"

// ParkedTLS returns the settings that are out of postgresql.auto.conf until the node can use them.
func (i Instance) ParkedTLS() map[string]string {
	parked, _ := pgconf.ReadSettings(i.Path(parkedFile))
	return parked
}

// parkTLS takes out of postgresql.auto.conf what failoverd must override, and puts back what it no longer must.
func (i Instance) parkTLS(s Settings) (changed bool, err error) {
	auto, err := i.AutoSettings()
	if err != nil {
		return false, err
	}
	ours, _ := i.tlsSettings(s)
	parked, out, back := i.ParkedTLS(), map[string]string{}, map[string]string{}
	for name, own := range ours {
		if theirs, set := auto[name]; set && theirs != own && (name != "ssl" || !IsOn(theirs)) {
			out[name] = theirs
		}
	}
	staying := maps.Clone(out)
	for name, value := range parked {
		_, setSince := auto[name]
		if _, overridden := ours[name]; overridden && !setSince {
			staying[name] = value
		} else if !setSince {
			back[name] = value
		}
	}
	if len(out) == 0 && maps.Equal(staying, parked) {
		return false, nil
	}
	// At any moment each setting is in at least one of the two files.
	maps.Copy(parked, out)
	if err := i.writeParked(parked); err != nil {
		return false, err
	}
	if err := i.EditAuto(out, back); err != nil {
		return false, err
	}
	return true, i.writeParked(staying)
}

func (i Instance) writeParked(values map[string]string) error {
	if len(values) == 0 {
		return os.RemoveAll(i.Path(parkedFile))
	}
	const says = "# The failoverd agent puts these back in postgresql.auto.conf once this node can use them.\n"
	return durable.WriteFile(i.Path(parkedFile), []byte(says+pgconf.FormatParameters(values)), 0o600)
}
