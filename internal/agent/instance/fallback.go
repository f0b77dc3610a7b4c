package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// PostgreSQL goes on running after a mistake in its configuration, and fails at its next start, which may be
// months later and in an emergency. So the agent keeps the last configuration that is known to start, and goes back to it.

const (
	lastStartedFormat = 1
	// ownTries is how often the present configuration is tried first. One failure may have a cause that passes.
	ownTries = 2
)

// hostsFault matches the failures of a start that pass by themselves, as when a host's address is not yet up.
var hostsFault = regexp.MustCompile(
	`could not bind|could not create any TCP/IP|lock file|is still in use|No space left|Too many open files`)

// lastStarted is a stored format. It can hold passwords.
type lastStarted struct {
	SystemID wal.SystemID    `json:"system_id"`
	Good     postgres.Layers `json:"good"`
	// Fallback is set while the server runs on Good in place of the present configuration.
	Fallback *fallback `json:"fallback,omitempty"`
}

type fallback struct {
	Failed postgres.Layers `json:"failed"`
	Why    string          `json:"why"`
	// Auto is set if postgresql.auto.conf had to go back too. No argument keeps PostgreSQL from reading that file.
	Auto bool `json:"auto,omitempty"`
}

type startAttempt struct {
	layers  postgres.Layers
	touched time.Time
}

// starts is what the reconciler knows of which configurations start.
type starts struct {
	lastStarted
	file string
	// attempt is the last start, until the server has been seen to run.
	attempt *startAttempt
	// refused says why the files could not be written for the last start.
	refused  string
	failures int
}

// load goes on without a record that cannot be read, since a running server soon gives a new one.
func (s *starts) load(dir nodedir.Dir) {
	s.file = filepath.Join(dir.StateDir(), "last-started.json")
	s.lastStarted, _, _ = durable.Load[lastStarted](s.file, lastStartedFormat)
}

func (s *starts) save(record lastStarted) error {
	if err := durable.Save(s.file, lastStartedFormat, record); err != nil {
		return err
	}
	s.lastStarted = record
	return nil
}

// forget is for an instance that goes back to its owner.
func (s *starts) forget() {
	if s.SystemID != "" && os.Remove(s.file) == nil {
		*s = starts{file: s.file}
	}
}

func (d *Database) standInFile() string { return filepath.Join(d.Dir.StateDir(), "last-started.conf") }

// running is the instance with the main file that its server reads.
func (d *Database) running() postgres.Instance {
	instance := d.Instance
	if d.starts.Fallback != nil {
		instance.ConfigFile = d.standInFile()
	}
	return instance
}

// parameters are those that the server is given. New ones from the topology take effect even after a fallback.
func (d *Database) parameters(a model.Assignment) map[string]string {
	present := d.acceptable(a)
	if back := d.starts.Fallback; back != nil && maps.Equal(present, back.Failed.Parameters) {
		return d.starts.Good.Parameters
	}
	return present
}

// chooseConfiguration comes before a start. While starts fail before they reach the data, it goes round:
// the present configuration, the last good one but for postgresql.auto.conf, and all of the last good one.
func (d *Database) chooseConfiguration(ctx context.Context, a model.Assignment) error {
	if err := d.check(ctx, a); err != nil {
		return err
	}
	s := &d.starts
	failed := s.refused != "" || (s.attempt != nil && s.attempt.touched.Equal(d.Touched()))
	why := cmp.Or(s.refused, d.Complaint(LogFile(d.Dir)), "see "+LogFile(d.Dir))
	if s.attempt, s.refused, s.failures = nil, "", s.failures+1; !failed || hostsFault.MatchString(why) {
		s.failures = 0
	}
	present, unreadable := d.ReadLayers(d.acceptable(a))
	record, back := s.lastStarted, s.Fallback
	if unreadable == nil {
		record.Good = s.Good.WithAuthorityOf(present)
	}
	good := record.Good
	sameAuto := maps.Equal(present.Auto, good.Auto)
	sameRest := unreadable == nil && maps.Equal(present.Main, good.Main) && maps.Equal(present.Parameters, good.Parameters)
	switch {
	case back == nil && (s.failures < ownTries || s.SystemID != a.SystemID || (sameAuto && sameRest)):
		return nil
	case back == nil:
		record.Fallback = &fallback{Failed: present, Why: why, Auto: sameRest}
	case s.failures > 0 && !back.Auto && !sameAuto && s.SystemID == a.SystemID:
		record.Fallback = &fallback{Failed: back.Failed, Why: back.Why, Auto: true}
	default:
		if record.Fallback, s.failures = nil, 0; failed && back.Auto {
			// The configuration was not the cause.
			return errors.Join(d.PutAutoBack(), s.save(record))
		}
		return s.save(record)
	}
	if err := cmp.Or(d.WriteStandIn(d.standInFile(), good.Main), s.save(record)); err != nil || !record.Fallback.Auto {
		return err
	}
	return d.ReplaceAuto(good.Auto, time.Now())
}

// noteRunning records what a running server shows of its configuration, and tries out what it does not show.
func (d *Database) noteRunning(ctx context.Context, a model.Assignment) (err error) {
	s := &d.starts
	attempt, record := s.attempt, s.lastStarted
	if s.attempt, s.failures = nil, 0; s.Fallback != nil {
		return d.tryPresent(ctx)
	} else if attempt != nil {
		record.SystemID, record.Good = a.SystemID, attempt.layers
	}
	var started *postgres.Layers
	if record.SystemID == a.SystemID {
		started = &record.Good
	}
	if started == nil || !started.Equal(d.layers) {
		proven, ok, failure := d.session.Proven(ctx, d.layers, started)
		if err = failure; ok {
			record.SystemID, record.Good = a.SystemID, proven
		}
	}
	if record.SystemID != s.SystemID || !record.Good.Equal(s.Good) {
		err = errors.Join(err, s.save(record))
	}
	return errors.Join(err, d.tryPresent(ctx))
}

// tryPresent finds out whether the present configuration would start. A missing library may come with no change to it.
func (d *Database) tryPresent(ctx context.Context) (err error) {
	if d.starts.Good.Equal(d.layers) {
		d.unstartable = ""
	} else if d.unstartable != "" || !d.tried.Equal(d.layers) {
		d.unstartable, err = d.WouldNotStart(ctx)
	}
	d.tried = d.layers
	return err
}

// fellBack says why the server does not run on its present configuration, or nothing.
func (d *Database) fellBack() string {
	back, good := d.starts.Fallback, d.starts.Good
	if back == nil {
		return ""
	}
	if !back.Auto {
		good.Auto = back.Failed.Auto
	}
	return fmt.Sprintf("its configuration did not start (%s), so it runs on the last that did, which differs in %s",
		back.Why, differences(good, back.Failed))
}

// differences names the first few settings in which two configurations differ.
func differences(a, b postgres.Layers) string {
	const shown = 8
	names := slices.Concat(postgres.Changed(a.Main, b.Main), postgres.Changed(a.Parameters, b.Parameters), postgres.Changed(a.Auto, b.Auto))
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > shown {
		names = append(names[:shown], "more")
	}
	return cmp.Or(strings.Join(names, ", "), "the files that it reads")
}
