package postgres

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
	"sync"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
)

const (
	trialTimeout = 20 * time.Second
	// refusalLasts is short because a line may fail only for now, as with a RADIUS server whose name does not resolve.
	refusalLasts = time.Minute
)

// errUnchecked marks rules of which PostgreSQL has said neither yes nor no.
var errUnchecked = errors.New("cannot have PostgreSQL check the access rules")

// CheckHBA says which of a topology's hba lines this node's PostgreSQL rejects, and why. The node may have no data yet.
func (i Instance) CheckHBA(ctx context.Context, lines []string) error {
	all, err := i.topologyRules(lines)
	if err != nil {
		return err
	}
	return i.checkRules(ctx, pgconf.HBAFile, all)
}

// verdicts saves a trial at each pass of the agent. Its keys are hashes of the programs' place and the rules.
var verdicts sync.Map

type verdict struct {
	err error
	at  time.Time
}

// checkRules names the first rule that PostgreSQL would reject in a file, which is hbaFile or identFile.
func (i Instance) checkRules(ctx context.Context, file string, all pgconf.Rules) error {
	all = slices.DeleteFunc(slices.Clone(all), func(line pgconf.Rule) bool { return len(pgconf.SplitRule(line.Text)) == 0 })
	if len(all) == 0 {
		return nil
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", i.BinDir, file, []pgconf.Rule(all)))
	if found, ok := verdicts.Load(key); ok {
		if last := found.(verdict); last.err == nil || time.Since(last.at) < refusalLasts {
			return last.err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	complaint, err := i.firstRejected(ctx, file, all)
	if err != nil {
		return fmt.Errorf("%w: %w", errUnchecked, err)
	} else if complaint != "" {
		err = errors.New(complaint)
	}
	verdicts.Store(key, verdict{err, time.Now()})
	return err
}

func (i Instance) firstRejected(ctx context.Context, file string, all pgconf.Rules) (string, error) {
	dir, err := os.MkdirTemp(i.SocketDir, "rules")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	trial := Instance{BinDir: i.BinDir, DataDir: filepath.Join(dir, "trial")}
	if err := trial.becomeShellOf(ctx, i); err != nil {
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

// becomeShellOf makes a data directory with no data. A postmaster started there
// reads its access files, which nothing else can do without a database, and then gives up.
func (i Instance) becomeShellOf(ctx context.Context, model Instance) error {
	if _, err := os.Stat(model.Path("global", "pg_control")); err != nil {
		model.DataDir = i.DataDir + ".model"
		if _, err := pgbin.Run(ctx, i.BinDir, "initdb", "-D", model.DataDir, "-U", Superuser, "--no-locale",
			"--no-sync", "--wal-segsize=1"); err != nil {
			return err
		}
	}
	for _, name := range []string{"global", "base", "pg_tblspc", "pg_notify"} {
		if err := os.MkdirAll(i.Path(name), 0o700); err != nil {
			return err
		}
	}
	for _, name := range []string{"PG_VERSION", "global/pg_control"} {
		content, err := os.ReadFile(model.Path(name))
		if err := cmp.Or(err, os.WriteFile(i.Path(name), content, 0o600)); err != nil {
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
func (i Instance) load(ctx context.Context, file string, all pgconf.Rules) (string, error) {
	contents := map[string]string{pgconf.HBAFile: "local all all reject\n", pgconf.IdentFile: ""}
	contents[file] += all.String()
	for name, content := range contents {
		if err := os.WriteFile(i.Path(name), []byte(content), 0o600); err != nil {
			return "", err
		}
	}
	args := []string{"-D", i.DataDir}
	for _, setting := range []string{
		"config_file=" + os.DevNull, "hba_file=" + i.Path(pgconf.HBAFile), "ident_file=" + i.Path(pgconf.IdentFile),
		"listen_addresses=", "unix_socket_directories=.", "log_line_prefix=%b %e ", "lc_messages=C", "fsync=off",
		"shared_buffers=128kB", "max_connections=10", "max_wal_senders=0", "huge_pages=off", "dynamic_shared_memory_type=sysv",
	} {
		args = append(args, "-c", setting)
	}
	cmd := pgbin.Command(ctx, i.BinDir, "postgres", args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }
	output, err := cmd.CombinedOutput()
	// It reads the rules after it has begun to listen, and before it starts recovery.
	_, log, listened := strings.Cut(string(output), "listening on Unix socket")
	for _, said := range postmasterSaid.FindAllStringSubmatch(log, -1) {
		// A mistake in the maps is no more than logged, as one of a configuration file or a regular expression.
		rejected := strings.Contains(log, "FATAL:  could not load") || file == pgconf.IdentFile && (said[1] == "F0000" || said[1] == "2201B")
		if rejected && !strings.Contains(said[2], "cannot match because") {
			return trialsPlace.ReplaceAllString(said[2], ""), nil
		}
	}
	if !listened || !strings.Contains(log, "startup process") {
		return "", fmt.Errorf("postgres: %w: %s", err, strings.Join(strings.Fields(string(output)), " "))
	}
	return "", nil
}
