package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
)

// A mistake in the topology's parameters reaches every node at once. A running server
// shrugs it off, and then none of them starts again. So they are tried out first.

// Rejection is a parameter with which PostgreSQL would not start, or would take no session.
type Rejection struct{ Name, Why string }

// trial has postgres do all of a start that comes before it touches data: read the settings,
// compare them, load the libraries and size its memory. That happens in a directory of its own.
type trial struct {
	Instance
	dir, configFile string
	// query is the setting that postgres is asked for. It does all that only for one that it must work out.
	query string
}

func (i Instance) newTrial() (t trial, err error) {
	t = trial{Instance: i, configFile: i.MainFile(), query: "shared_memory_size"}
	if t.dir, err = os.MkdirTemp(i.SocketDir, "trial-"); err != nil {
		return t, err
	}
	err = os.Mkdir(filepath.Join(t.dir, "global"), 0o700)
	for _, name := range []string{"PG_VERSION", "global/pg_control", "postgresql.auto.conf"} {
		if content, missing := os.ReadFile(i.Path(name)); missing == nil {
			err = cmp.Or(err, os.WriteFile(filepath.Join(t.dir, name), content, 0o600))
		}
	}
	return t, err
}

func (t trial) remove() { _ = os.RemoveAll(t.dir) }

// RejectedParameters tries parameters on top of the instance's own configuration. The instance may be running.
// Without data of its own, only names and values can be tried.
func (i Instance) RejectedParameters(ctx context.Context, parameters map[string]string) (rejected []Rejection, err error) {
	if len(parameters) == 0 {
		return nil, nil
	}
	t, err := i.newTrial()
	defer t.remove()
	if err != nil {
		return nil, err
	}
	if why, err := t.run(ctx, parameters); why == "" {
		return nil, err
	}
	if err := t.findBase(ctx); err != nil {
		return nil, err
	}
	if why, err := t.run(ctx, parameters); why == "" {
		return nil, err
	}
	// One may be good only together with a later one, so those that fail get a second turn.
	accepted := map[string]string{}
	for range 2 {
		rejected = nil
		for _, name := range slices.Sorted(maps.Keys(parameters)) {
			if _, done := accepted[name]; done {
				continue
			}
			accepted[name] = parameters[name]
			if why, err := t.run(ctx, accepted); err != nil {
				return nil, err
			} else if why != "" {
				rejected = append(rejected, Rejection{name, why})
				delete(accepted, name)
			}
		}
	}
	return rejected, nil
}

// findBase leaves out of the trial what fails with no parameters at all: the instance's files, and then its data.
func (t *trial) findBase(ctx context.Context) error {
	for _, lessen := range []func(){
		func() { t.configFile, _ = os.DevNull, os.Remove(filepath.Join(t.dir, "postgresql.auto.conf")) },
		func() { t.query = "port" },
	} {
		if why, err := t.run(ctx, nil); why == "" {
			return err
		}
		lessen()
	}
	why, err := t.run(ctx, nil)
	if why != "" {
		return fmt.Errorf("cannot try parameters out: %s", why)
	}
	return err
}

// run says why PostgreSQL rejects the parameters, or nothing.
func (t trial) run(ctx context.Context, parameters map[string]string) (why string, err error) {
	args := []string{"-C", t.query, "-D", t.dir}
	var later []string
	for name, value := range parameters {
		args = append(args, "-c", name+"="+value)
		switch strings.ToLower(name) {
		case "session_preload_libraries", "archive_library":
			later = append(later, value)
		case "local_preload_libraries":
			for library := range strings.SplitSeq(value, ",") {
				if library = filepath.Base(strings.Trim(library, `" `)); library != "." {
					later = append(later, "$libdir/plugins/"+library)
				}
			}
		}
	}
	// The files for TLS are in the real directory.
	args = append(args, pgbin.SettingArgs(map[string]string{
		"config_file": t.configFile, "data_directory": t.dir, "ssl": "off", "lc_messages": "C", "log_destination": "stderr",
	})...)
	answer, why, err := t.ask(ctx, args)
	if megabytes, _ := strconv.ParseUint(answer, 10, 64); t.query == "shared_memory_size" && megabytes > hostMemory()>>20 {
		return fmt.Sprintf("it needs %d MB of shared memory, and the host has %d MB", megabytes, hostMemory()>>20), nil
	}
	if later = slices.DeleteFunc(later, func(library string) bool { return library == "" }); why == "" && err == nil && len(later) > 0 {
		_, why, err = t.ask(ctx, append(args, "-c", "shared_preload_libraries="+strings.Join(later, ",")))
	}
	return why, err
}

// ask runs postgres -C. It returns the answer, or else PostgreSQL's complaint.
func (i Instance) ask(ctx context.Context, args []string) (answer, complaint string, err error) {
	output, err := pgbin.Command(ctx, i.BinDir, "postgres", args...).Output()
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok || ctx.Err() != nil {
		return strings.TrimSpace(string(output)), "", err
	}
	said := strings.TrimSpace(string(exit.Stderr))
	for _, mark := range []string{"LOG:  ", "FATAL:  ", "postgres: "} {
		if _, rest, found := strings.Cut(said, mark); found && (mark != "LOG:  " || strings.Contains(said, "contains errors")) {
			said, _, _ = strings.Cut(rest, "\n")
			break
		}
	}
	return "", cmp.Or(said, exit.Error()), nil
}

// WouldNotStart says why PostgreSQL would not start with the instance's files as they are, or nothing.
func (i Instance) WouldNotStart(ctx context.Context) (string, error) {
	t, err := i.newTrial()
	defer t.remove()
	if err != nil {
		return "", err
	}
	return t.run(ctx, nil)
}
