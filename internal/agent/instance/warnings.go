package instance

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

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

// fewConnections is about as many as the probes need at once.
const fewConnections = 5

// riskySettings names what people have set that is theirs to set, but that keeps the service from being what it should.
func riskySettings(l postgres.Layers) (warnings []string) {
	for _, risk := range []struct {
		name   string
		on     bool
		effect string
	}{
		{"fsync", false, "a power cut can corrupt its data"},
		{"full_page_writes", false, "a power cut can corrupt its data, and a standby's backups and a rewind fail"},
		{"db_user_namespace", true, "failoverd's roles cannot log in"},
	} {
		if value, place := l.Value(risk.name); value != "" && postgres.IsOn(value) == risk.on {
			warnings = append(warnings, fmt.Sprintf("%s is %s, by %s, so %s", risk.name, value, place, risk.effect))
		}
	}
	if path, place := l.Value("dynamic_library_path"); place != "" && !slices.ContainsFunc(filepath.SplitList(path), hasReceiver) {
		warnings = append(warnings, fmt.Sprintf("dynamic_library_path lacks $libdir, by %s, so as a standby it cannot stream", place))
	}
	for _, risk := range []struct {
		name              string
		unit, least, most time.Duration
		effect            string
	}{
		{"wal_receiver_timeout", time.Millisecond, time.Second, math.MaxInt64, "as a standby it keeps losing its stream"},
		{"wal_retrieve_retry_interval", time.Millisecond, 0, time.Minute, "as a standby it is slow to reconnect"},
		// The server's value times a login before the session's own applies.
		{"transaction_timeout", time.Millisecond, time.Second, math.MaxInt64, "a login can run out of time"},
		{"idle_replication_slot_timeout", time.Second, time.Hour, math.MaxInt64,
			"a node or a repository that is away that long loses its WAL"},
	} {
		value, place := l.Value(risk.name)
		if length := interval(value, risk.unit); length > 0 && (length < risk.least || length > risk.most) {
			warnings = append(warnings, fmt.Sprintf("%s is %s, by %s, so %s", risk.name, value, place, risk.effect))
		}
	}
	number := func(name, usual string) int {
		value, _ := l.Value(name)
		parsed, _ := strconv.Atoi(cmp.Or(value, usual))
		return parsed
	}
	most := number("max_connections", "100")
	left := most - number("superuser_reserved_connections", "3") - number("reserved_connections", "0")
	if most > 0 && left < fewConnections {
		warnings = append(warnings, fmt.Sprintf(
			"max_connections less superuser_reserved_connections and any reserved_connections leaves %d for clients and probes",
			max(left, 0)))
	}
	return warnings
}

// interval reads a setting that is a length of time, with the unit of a bare number. It is zero for what is not one.
func interval(value string, bare time.Duration) time.Duration {
	number := strings.TrimRight(value, " adhimnsu")
	amount, _ := strconv.ParseFloat(number, 64)
	unit := map[string]time.Duration{
		"us": time.Microsecond, "": bare, "ms": time.Millisecond,
		"s": time.Second, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
	}[strings.TrimSpace(value[len(number):])]
	return time.Duration(amount * float64(unit))
}

// hasReceiver reports whether a directory has the library by which a standby streams.
func hasReceiver(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "libpqwalreceiver.so"))
	return err == nil || strings.HasPrefix(dir, "$libdir")
}
