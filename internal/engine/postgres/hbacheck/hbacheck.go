// Package hbacheck has PostgreSQL itself judge the rules of an access file, with no database and no running server.
package hbacheck

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strings"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
	"github.com/failoverd/failoverd/internal/platform/cache"
)

const (
	trialTimeout = 20 * time.Second
	// refusalLasts is short because a line may fail only for now, as with a RADIUS server whose name does not resolve.
	refusalLasts = time.Minute
)

// ErrUnchecked marks rules of which PostgreSQL has said neither yes nor no.
var ErrUnchecked = errors.New("cannot have PostgreSQL check the access rules")

// verdicts saves a trial at each pass of the agent. Its keys are hashes of the programs' place and the rules.
var verdicts cache.Map[[sha256.Size]byte, error]

// Host is where the rules are to be loaded. Its DataDir may be empty, and TempDir has room for a socket's name.
type Host struct{ BinDir, DataDir, TempDir string }

// Check names the first rule that PostgreSQL would reject in [pgconf.HBAFile] or [pgconf.IdentFile].
func (h Host) Check(ctx context.Context, file string, all pgconf.Rules) error {
	all = slices.DeleteFunc(slices.Clone(all), func(line pgconf.Rule) bool { return len(pgconf.SplitRule(line.Text)) == 0 })
	if len(all) == 0 {
		return nil
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", h.BinDir, file, []pgconf.Rule(all)))
	if verdict, known := verdicts.Get(key); known {
		return verdict
	}
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	complaint, err := h.firstRejected(ctx, file, all)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnchecked, err)
	} else if complaint == "" {
		verdicts.Put(key, nil, time.Time{})
		return nil
	}
	err = errors.New(complaint)
	verdicts.Put(key, err, time.Now().Add(refusalLasts))
	return err
}

func (h Host) firstRejected(ctx context.Context, file string, all pgconf.Rules) (string, error) {
	dir, err := os.MkdirTemp(h.TempDir, "rules")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	trial := shell{h.BinDir, filepath.Join(dir, "trial")}
	if err := trial.create(ctx, h.DataDir); err != nil {
		return "", err
	}
	complaint, err := trial.load(ctx, file, all)
	if complaint == "" {
		return "", err
	}
	// Not every complaint gives a line's number.
	first := sort.Search(len(all)-1, func(last int) bool {
		said, failure := trial.load(ctx, file, all[:last+1])
		err = cmp.Or(err, failure)
		return said != ""
	})
	return all[first].Place + ": " + complaint, err
}

// shell is a data directory with no data. A postmaster started there
// reads its access files, which nothing else can do without a database, and then gives up.
type shell struct{ binDir, dir string }

func (s shell) path(name string) string { return filepath.Join(s.dir, name) }

// create takes the control file of a real data directory, or of a new one if that has none.
func (s shell) create(ctx context.Context, source string) error {
	if _, err := os.Stat(filepath.Join(source, "global", "pg_control")); err != nil {
		source = s.dir + ".model"
		if _, err := pgbin.Run(ctx, s.binDir, "initdb", "-D", source, "-U", "postgres", "--no-locale",
			"--no-sync", "--wal-segsize=1"); err != nil {
			return err
		}
	}
	for _, name := range []string{"global", "base", "pg_tblspc", "pg_notify"} {
		if err := os.MkdirAll(s.path(name), 0o700); err != nil {
			return err
		}
	}
	for _, name := range []string{"PG_VERSION", "global/pg_control"} {
		content, err := os.ReadFile(filepath.Join(source, name))
		if err := cmp.Or(err, os.WriteFile(s.path(name), content, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

var (
	// postmasterSaid gives the SQLSTATE and the message.
	postmasterSaid = regexp.MustCompile(`(?m)^postmaster (\w{5}) (?:LOG|FATAL):  (.*)$`)
	trialsPlace    = regexp.MustCompile(` in file ".*" at end of line \d+`)
)

// load returns the first complaint of a shell's postmaster about some rules.
func (s shell) load(ctx context.Context, file string, all pgconf.Rules) (string, error) {
	contents := map[string]string{pgconf.HBAFile: "local all all reject\n", pgconf.IdentFile: ""}
	contents[file] += all.String()
	for name, content := range contents {
		if err := os.WriteFile(s.path(name), []byte(content), 0o600); err != nil {
			return "", err
		}
	}
	settings := pgbin.SettingArgs(map[string]string{
		"config_file": os.DevNull, "hba_file": s.path(pgconf.HBAFile), "ident_file": s.path(pgconf.IdentFile),
		"listen_addresses": "", "unix_socket_directories": ".", "log_line_prefix": "%b %e ", "lc_messages": "C", "fsync": "off",
		"shared_buffers": "128kB", "max_connections": "10", "max_wal_senders": "0", "huge_pages": "off",
		"dynamic_shared_memory_type": "sysv",
	})
	cmd := pgbin.Command(ctx, s.binDir, "postgres", append([]string{"-D", s.dir}, settings...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }
	output, err := cmd.CombinedOutput()
	// It reads the rules after it has begun to listen, and before it starts recovery.
	_, log, listened := strings.Cut(string(output), "listening on Unix socket")
	for _, said := range postmasterSaid.FindAllStringSubmatch(log, -1) {
		// A mistake in the maps is no more than logged, as one of a configuration file or a regular expression.
		rejected := strings.Contains(log, "FATAL:  could not load") ||
			file == pgconf.IdentFile && (said[1] == "F0000" || said[1] == "2201B")
		if rejected && !strings.Contains(said[2], "cannot match because") {
			return trialsPlace.ReplaceAllString(said[2], ""), nil
		}
	}
	if !listened || !strings.Contains(log, "startup process") {
		return "", fmt.Errorf("postgres: %w: %s", err, strings.Join(strings.Fields(string(output)), " "))
	}
	return "", nil
}
