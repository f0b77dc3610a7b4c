package instance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/engine/postgres"
)

// warning is all that a person should see to on the instance.
func (d *Database) warning() string {
	warnings := slices.Concat(d.tls.warnings(), d.failing, riskySettings(d.layers))
	for _, err := range []error{cmp.Or(d.missing, d.trouble), d.unreclaimed} {
		if err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	if d.beatTrouble != "" {
		warnings = append(warnings, "the table failoverd.heartbeat cannot be written, which clients do not notice: "+d.beatTrouble)
	}
	if d.sync.File != "" {
		warnings = append(warnings, "commits wait for no standby until synchronous_commit is taken out of "+d.sync.File)
	}
	if value, place := d.layers.Value("default_transaction_read_only"); postgres.IsOn(value) {
		warnings = append(warnings, fmt.Sprintf("default_transaction_read_only is on, by %s, so clients cannot write to it", place))
	}
	if leftOut := d.commandsLeftOut(); leftOut != "" {
		warnings = append(warnings, leftOut)
	}
	if fellBack := d.fellBack(); fellBack != "" {
		warnings = append(warnings, fellBack)
	} else if d.unstartable != "" {
		warnings = append(warnings, fmt.Sprintf(
			"its configuration would not start (%s), so a restart would go back to the last that did, which differs in %s",
			d.unstartable, differences(d.starts.Good, d.layers)))
	}
	var rejected, overruled []string
	for _, rejection := range d.rejected {
		rejected = append(rejected, fmt.Sprintf("%s (%s)", rejection.Name, rejection.Why))
	}
	for _, name := range slices.Sorted(maps.Keys(d.layers.Parameters)) {
		if value, set := d.layers.Auto[strings.ToLower(name)]; set && value != d.layers.Parameters[name] {
			overruled = append(overruled, name)
		}
	}
	for _, list := range []struct {
		what  string
		items []string
	}{
		{"PostgreSQL rejects these parameters, so they stay as they were", rejected},
		{"ALTER SYSTEM wins over the topology for these parameters, on this node alone", overruled},
		{"PostgreSQL rejects these access rules, so the last good ones stay in force", d.badLines},
		{"what ALTER SYSTEM had set did not start and was taken back; set again what you need, and remove its copy", d.rejectedFiles},
		{"these parameters wait for drctl restart", d.pending},
	} {
		if len(list.items) > 0 {
			warnings = append(warnings, list.what+": "+strings.Join(list.items, ", "))
		}
	}
	return strings.Join(warnings, "; ")
}
