package adopt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
)

// survey is a look at an instance that changes nothing.
type survey struct {
	Node
	found model.Survey
	// own is all that its owner has set.
	own map[string]string
}

func (s *survey) refuse(format string, args ...any) {
	s.found.Obstacles = append(s.found.Obstacles, fmt.Sprintf(format, args...))
}

func (s *survey) change(kind model.ChangeKind, format string, args ...any) {
	s.found.Changes = append(s.found.Changes, model.Change{Kind: kind, What: fmt.Sprintf(format, args...)})
}

// Survey says what adopting the instance would change, and what is in the way.
func (n Node) Survey(ctx context.Context) model.Survey {
	n.ConfigFile, n.Layout = "", model.Layout{}
	if n.IsCopy() {
		return n.surveyCopy(ctx)
	}
	s := &survey{Node: n}
	if err := s.look(ctx); err != nil {
		s.refuse("%v", err)
	}
	s.found.Layout = s.Layout
	return s.found
}

func (s *survey) look(ctx context.Context) (err error) {
	if s.found.Empty, err = s.Empty(); err != nil {
		return fmt.Errorf("%w; the agent must run as the owner of its data directory", err)
	} else if s.found.Empty {
		if conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", string(s.Address)); err == nil {
			s.refuse("%s is empty, but something listens on %s; stop that, or correct data_dir", s.DataDir, s.Address)
			return conn.Close()
		}
		return nil
	}
	if err := s.identify(ctx); err != nil {
		return err
	}
	pid := postgres.Postmaster(s.DataDir)
	if pid == 0 {
		return fmt.Errorf("PostgreSQL does not run in %s as the agent's user; "+
			"start it, or for a standby empty the directory to have it cloned", s.DataDir)
	}
	if err := s.locate(pid); err != nil {
		return err
	}
	s.found.Obstacles = append(s.found.Obstacles, host("/").managers(pid, s.DataDir, s.MainFile())...)
	s.checkSettings()
	s.checkWritable(s.MainFile())
	return s.planAdoption(ctx)
}

// planAdoption works out what the instance would keep and what would change, and checks that it could run so.
func (s *survey) planAdoption(ctx context.Context) error {
	if err := s.inherit(ctx); err != nil {
		return err
	}
	s.checkAccess(ctx)
	s.checkTLS(ctx)
	return s.describe(ctx)
}

var inProduction = regexp.MustCompile(`(?m)^Database cluster state: +in production$`)

// identify finds which database it is, and where in its history.
func (s *survey) identify(ctx context.Context) error {
	text, err := os.ReadFile(s.Path("PG_VERSION"))
	if err != nil {
		return fmt.Errorf("%s is neither empty nor a data directory: %w", s.DataDir, err)
	}
	programs, err := pgbin.Run(ctx, s.BinDir, "pg_ctl", "--version")
	if err != nil {
		return err
	}
	version := strings.TrimSpace(string(text))
	if major, _ := strconv.Atoi(version); major < 15 {
		return fmt.Errorf("%s is of PostgreSQL %s, and failoverd needs 15 or later", s.DataDir, version)
	} else if !strings.Contains(programs, ") "+version) {
		return fmt.Errorf("%s is of PostgreSQL %s, and the programs in %s are not; set bin_dir, or for a standby use an empty data_dir",
			s.DataDir, version, s.BinDir)
	}
	control, err := s.Control(ctx)
	if err != nil {
		return err
	}
	state, err := pgbin.Run(ctx, s.BinDir, "pg_controldata", "-D", s.DataDir)
	if err != nil {
		return err
	}
	s.found.SystemID, s.found.Redo, s.found.MaxTimeline = control.SystemID, control.Redo, control.Timeline
	for _, name := range s.list("pg_wal") {
		if number, isHistory := strings.CutSuffix(name, ".history"); isHistory {
			timeline, _ := strconv.ParseUint(number, 16, 32)
			s.found.MaxTimeline = max(s.found.MaxTimeline, wal.Timeline(timeline))
		}
	}
	s.found.Slots = s.list("pg_replslot")
	if s.found.Primary = inProduction.MatchString(state); s.found.Primary {
		s.found.Lineage, err = s.Lineage(control.Timeline)
	}
	return err
}

func (n Node) list(dir string) (names []string) {
	entries, _ := os.ReadDir(n.Path(dir))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// locate finds the files of the running server.
func (s *survey) locate(pid int) error {
	text, err := os.ReadFile(s.Path("postmaster.opts"))
	if err != nil {
		return err
	}
	options, dir, err := parseOptions(string(text))
	if err != nil {
		return err
	}
	if !filepath.IsAbs(dir) {
		dir = s.DataDir
	}
	file := cmp.Or(options["config_file"], filepath.Join(dir, "postgresql.conf"))
	found, err := os.Stat(file)
	if err != nil || !filepath.IsAbs(file) {
		return fmt.Errorf("cannot find its configuration, %s; start it with -c config_file= and an absolute path", file)
	}
	if inside, err := os.Stat(s.MainFile()); err != nil || !os.SameFile(found, inside) {
		s.ConfigFile = file
	}
	delete(options, "config_file")
	s.Layout = model.Layout{ConfigFile: s.ConfigFile, Options: options, KeepsTLS: true, Tablespaces: map[string]string{}}
	if s.own, err = s.ownSettings(); err != nil {
		return err
	}

	inData := func(path string) string { return pgconf.Beside(s.AutoFile(), path) }
	s.Layout.HBAFile = inData(cmp.Or(s.own["hba_file"], filepath.Join(dir, "pg_hba.conf")))
	s.Layout.IdentFile = inData(cmp.Or(s.own["ident_file"], filepath.Join(dir, "pg_ident.conf")))
	if slot := s.own["primary_slot_name"]; !strings.HasPrefix(slot, "failoverd_") {
		s.Layout.Slot = slot
	}
	if target, err := os.Readlink(inData("pg_wal")); err == nil {
		s.Layout.WALDir = inData(target)
	}
	for _, oid := range s.list("pg_tblspc") {
		if target, err := os.Readlink(inData("pg_tblspc/" + oid)); err == nil && filepath.IsAbs(target) {
			s.Layout.Tablespaces[oid] = target
		}
	}
	log, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/2", pid))
	if info, err := os.Stat(log); err == nil && info.Mode().IsRegular() {
		s.Layout.LogFile = log
	}
	return nil
}

// checkSettings refuses what an adoption would silently weaken or could not work with.
func (s *survey) checkSettings() {
	if port := strconv.Itoa(int(s.Address.Port())); s.own["port"] != port {
		s.refuse("it listens on port %s, and the topology says %s", s.own["port"], port)
	}
	for _, name := range slices.Sorted(maps.Keys(s.own)) {
		switch value := s.own[name]; {
		case value == "":
		case name == "synchronous_standby_names" && s.found.Primary && !s.Waits:
			s.refuse("its commits wait for a standby, and with durability async they would not; set durability to sync or sync-strict")
		case name == "db_user_namespace" && postgres.IsOn(value):
			s.refuse("with db_user_namespace on, failoverd's roles could not log in; turn it off")
		case postgres.EndsRecovery(name, value) && !s.leftOver(name):
			s.refuse("with %s set it could not follow a new primary; unset it", name)
		}
	}
	if s.Layout.Options["primary_conninfo"] != "" {
		delete(s.Layout.Options, "primary_conninfo") // It may hold a password.
		s.refuse("primary_conninfo is on its command line; set it in a file")
	}
	if _, err := os.Stat(s.Path("recovery.signal")); err == nil {
		s.refuse("it has recovery.signal, so it is being restored; wait for that to end")
	}
}

// leftOver reports whether a recovery's setting is only what a restore has left behind, which the adoption takes out.
func (s *survey) leftOver(name string) bool {
	main, _ := pgconf.ReadSettings(s.MainFile())
	value, set := main[name]
	return s.found.Primary && s.Layout.Options[name] == "" && (!set || !postgres.EndsRecovery(name, value))
}

// checkAccess refuses rules that PostgreSQL would not load. The server may be running on earlier ones, which a restart loses.
func (s *survey) checkAccess(ctx context.Context) {
	if err := s.CheckAccess(ctx, s.Settings); err != nil {
		s.refuse("%v; correct that first", err)
	}
}

func (s *survey) checkWritable(file string) {
	target, err := filepath.EvalSymlinks(file)
	if err = cmp.Or(err, unix.Access(target, unix.W_OK), unix.Access(filepath.Dir(target), unix.W_OK)); err != nil {
		s.refuse("the agent's user must be able to write %s and its directory: %v", file, err)
	}
}

// inherit chooses the owner's settings that failoverd's file must repeat.
func (s *survey) inherit(ctx context.Context) error {
	if err := s.defaultSockets(ctx); err != nil {
		return err
	}
	repeated := []string{socketsSetting, "listen_addresses", "wal_level", "archive_timeout"}
	kept := maps.Clone(s.own)
	maps.DeleteFunc(kept, func(name, _ string) bool {
		_, option := s.Layout.Options[name]
		return slices.Contains(postgres.Replication, name) || name == "data_directory" ||
			(!option && !postgres.HasDefault(name) && !slices.Contains(repeated, name))
	})
	kept["cluster_name"] = s.own["cluster_name"]
	if slots := s.own[postgres.AwaitedSlots]; slots != "" {
		kept[postgres.AwaitedSlots] = slots
	}
	// Turning TLS on takes this out of postgresql.auto.conf.
	if auto, _ := s.AutoSettings(); auto["ssl"] != "" && !postgres.IsOn(s.own["ssl"]) {
		kept["ssl"] = "off"
	}
	if s.Settings.ArchiveTimeout > 0 {
		delete(kept, "archive_timeout") // The backups' RPO rests on the topology's.
	}
	if strings.EqualFold(kept["wal_level"], "minimal") {
		kept["wal_level"] = "replica"
	}
	kept["listen_addresses"] = listening(kept["listen_addresses"], string(s.Address.Host()))
	// A clone takes two senders, and a backup one slot. The owner's consumers keep theirs.
	nodes, theirs := len(s.Settings.Nodes), len(s.found.Slots)
	for name, need := range map[string]int{"max_wal_senders": theirs + 2*nodes + 2,
		"max_replication_slots": theirs + nodes + len(s.Slots) + 1} {
		if value, _ := strconv.Atoi(kept[name]); value < need {
			kept[name] = strconv.Itoa(max(need, 16))
		}
	}
	s.Layout.Settings = kept
	s.Settings.Inherited, s.Settings.Passwords = inherited(s.Layout), true
	return nil
}

// defaultSockets fills in the socket directories of an owner who has set none. The default depends on the build.
func (s *survey) defaultSockets(ctx context.Context) error {
	if _, set := s.own[socketsSetting]; set {
		return nil
	}
	output, err := pgbin.Command(ctx, s.BinDir, "postgres", "-C", socketsSetting, "-D", s.DataDir, "-c", "config_file="+os.DevNull).Output()
	if err != nil {
		return fmt.Errorf("cannot ask postgres for its %s: %w", socketsSetting, err)
	}
	s.own[socketsSetting] = strings.TrimSpace(string(output))
	return nil
}

// listening returns listen_addresses with the node's host among them.
func listening(addresses, host string) string {
	if postgres.Listens(addresses, host) {
		return addresses
	}
	return strings.TrimPrefix(addresses+","+host, ",")
}
