package adopt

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
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// Demoted reports whether its owner has made the instance a standby.
func (n Node) Demoted(control postgres.Control) bool {
	_, err := os.Stat(n.Latch())
	return (err == nil && postgres.Postmaster(n.DataDir) != 0) || (control.Stopped && control.Shutdown == 0)
}

// Stop asks the owner's server for a fast shutdown, and reports whether it ended within a moment.
func (n Node) Stop(ctx context.Context) (stopped bool, err error) {
	pid := postgres.Postmaster(n.DataDir)
	if pid == 0 {
		return true, nil
	}
	if err := syscall.Kill(pid, syscall.SIGINT); err != nil && !errors.Is(err, syscall.ESRCH) {
		return false, err
	}
	for began := time.Now(); time.Since(began) < time.Second && watch.Sleep(ctx, 2*time.Millisecond, nil); {
		// It removes its lock file a little before it ends.
		if _, err := os.Stat(fmt.Sprintf("/proc/%d/cwd", pid)); err != nil {
			return true, nil
		}
	}
	return false, nil
}

// AsOwner is the instance as the owner's superuser reaches it, which may take a password.
func (n Node) AsOwner() postgres.Instance {
	const socketLine = 4
	text, _ := os.ReadFile(n.Path("postmaster.pid"))
	if lines := strings.Split(string(text), "\n"); len(lines) > socketLine && filepath.IsAbs(lines[socketLine]) {
		n.SocketDir = lines[socketLine]
	}
	n.User = ""
	return n.Instance
}

// Start runs the instance as its owner did, with no guard. Options that are overridden are left out.
func (n Node) Start(ctx context.Context, overridden map[string]string) error {
	options := map[string]string{}
	maps.Copy(options, n.Layout.Options)
	if n.ConfigFile != "" {
		options["config_file"] = n.ConfigFile
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if _, set := overridden[name]; !set {
			// pg_ctl passes them through a shell.
			words = append(words, "-c '"+strings.ReplaceAll(name+"="+options[name], "'", `'\''`)+"'")
		}
	}
	log := cmp.Or(n.Layout.LogFile, n.AgentLog)
	if file, err := os.OpenFile(log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err != nil || file.Close() != nil {
		log = n.AgentLog
	}
	cmd := pgbin.Command(ctx, n.BinDir, "pg_ctl", "start", "--silent", "-D", n.DataDir, "-l", log, "-o", strings.Join(words, " "))
	cmd.Env = append(cmd.Env, n.Environment...)
	if said, err := cmd.CombinedOutput(); err != nil {
		why := cmp.Or(n.Complaint(log), strings.Join(strings.Fields(string(said)), " "), err.Error())
		return fmt.Errorf("PostgreSQL did not start: %s; see %s", why, log)
	}
	return nil
}

// The options of postgres that stand for a setting, with a value and without.
var (
	valueOptions = map[byte]string{
		'D': "-D", 'p': "port", 'h': "listen_addresses", 'k': "unix_socket_directories", 'N': "max_connections",
		'B': "shared_buffers", 'S': "work_mem",
	}
	flagOptions = map[string]string{"-i": "listen_addresses=*", "-l": "ssl=on", "-F": "fsync=off"}
)

// parseOptions reads a postmaster.opts. The directory that -D names is returned apart.
func parseOptions(text string) (options map[string]string, dir string, err error) {
	options = map[string]string{}
	_, rest, found := strings.Cut(strings.TrimSpace(text), ` "`)
	if !found {
		return options, "", nil
	}
	for args := strings.Split(strings.TrimSuffix(rest, `"`), `" "`); len(args) > 0; args = args[1:] {
		arg, setting := args[0], flagOptions[args[0]]
		switch {
		case setting != "":
		case strings.HasPrefix(arg, "--"):
			setting = arg[2:]
		case len(arg) >= 2 && arg[0] == '-' && (arg[1] == 'c' || valueOptions[arg[1]] != ""):
			if setting = arg[2:]; setting == "" && len(args) > 1 {
				args, setting = args[1:], args[1]
			}
			if arg[1] == 'D' {
				dir = setting
				continue
			} else if arg[1] != 'c' {
				setting = valueOptions[arg[1]] + "=" + setting
			}
		default:
			return nil, "", fmt.Errorf("it was started with the option %s, which failoverd cannot carry over; start it without", arg)
		}
		name, value, _ := strings.Cut(setting, "=")
		options[strings.ToLower(strings.ReplaceAll(name, "-", "_"))] = value
	}
	return options, dir, nil
}

// notInherited are the variables that belong to one start, or that would redirect a standby's connection to its primary.
var notInherited = regexp.MustCompile(`^(?:|(?:NOTIFY_SOCKET|WATCHDOG_\w+|LISTEN_\w+|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|` +
	`PG_GRANDPARENT_PID|PGPASSWORD|PGHOSTADDR|PGSERVICE|PGOPTIONS|PGREQUIRE\w+|PGSSL\w+|PGTARGETSESSIONATTRS)=(?s:.*))$`)

// RunningEnvironment is that of the owner's server. Its archive_command, its ssl_passphrase_command
// and its extensions may depend on it, and it may hold secrets.
func (n Node) RunningEnvironment() []string {
	process, err := procfs.NewProc(postgres.Postmaster(n.DataDir))
	if err != nil {
		return nil
	}
	variables, _ := process.Environ()
	return slices.DeleteFunc(variables, notInherited.MatchString)
}
