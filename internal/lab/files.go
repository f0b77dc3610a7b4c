package lab

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
)

// account is an unprivileged user.
type account struct {
	UID uint32 `json:"uid"`
	GID uint32 `json:"gid"`
}

// daemonAccount returns who runs the daemons for root, whom PostgreSQL refuses.
func daemonAccount() (*account, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("as root the lab runs PostgreSQL as the user nobody: %w", err)
	}
	uid, uidErr := strconv.ParseUint(nobody.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(nobody.Gid, 10, 32)
	return &account{uint32(uid), uint32(gid)}, errors.Join(uidErr, gidErr)
}

func makeDir(dir string) (_ string, err error) {
	if dir == "" {
		dir, err = os.MkdirTemp("", "failoverd-lab-")
	} else if err = os.Mkdir(dir, 0o755); errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("%s already exists; if it is a lab, remove it with: drctl lab down --lab %[1]s", dir)
	}
	if err != nil {
		return "", err
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		return "", err
	}
	return realPath(dir)
}

// realPath spells a path as the process table does.
func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func (l *Lab) writeFiles(options Options) error {
	for _, name := range []string{"backups", "backups/main", "backups/mirror", "bin", "data", "logs", "nodes", "pids", "scratch"} {
		if err := errors.Join(os.Mkdir(l.path(name), 0o755), os.Chmod(l.path(name), 0o755)); err != nil {
			return err
		}
	}
	text, err := l.topology(options)
	if err != nil {
		return err
	}
	if err := errors.Join(
		installProgram(options.Failoverd, l.failoverd()),
		installProgram(options.Drctl, l.drctl()),
		os.WriteFile(l.TopologyFile(), []byte(text), 0o644),
		l.HandOver(l.path("backups")),
		l.HandOver(l.path("data")),
		l.HandOver(l.ScratchDir()),
	); err != nil {
		return err
	}
	topology, err := config.Parse(l.TopologyFile(), []byte(text))
	if err != nil {
		return err
	}
	if _, err := nodedir.Init(topology, l.path("nodes"), nodedir.Options{}); err != nil {
		return err
	}
	if err := l.moveToDisks(); err != nil {
		return err
	}
	errs := []error{os.Chmod(l.path("nodes"), 0o755)}
	hooks := map[string]string{
		scaleHook: "#!/bin/sh\n# The application of a region serves unless this file says 0.\necho \"$3\" > \"$HOME/instances-$2\"\n",
	}
	maps.Copy(hooks, options.Hooks)
	if options.Strategy.ScalesFromZero() {
		errs = append(errs, os.WriteFile(l.instancesFile(Standby), []byte("0\n"), 0o644), l.HandOver(l.instancesFile(Standby)))
	}
	for _, m := range slices.Concat(l.Of(Server), l.Of(Agent)) {
		errs = append(errs, writeHooks(filepath.Join(l.NodeDir(m.Name), "hooks"), hooks))
	}
	for _, m := range slices.Concat(l.Of(Server), l.Of(Agent), l.Of(Lone), l.Of(Proxy)) {
		errs = append(errs, l.HandOver(l.NodeDir(m.Name)))
	}
	return errors.Join(errs...)
}

// scaleHook turns a region's application on and off.
const scaleHook = "scale-tickets"

func (l *Lab) instancesFile(region model.RegionName) string {
	return filepath.Join(l.ScratchDir(), "instances-"+string(region))
}

func writeHooks(dir string, hooks map[string]string) error {
	errs := []error{os.MkdirAll(dir, 0o755)}
	for name, script := range hooks {
		errs = append(errs, writeProgram(filepath.Join(dir, name), []byte(script)))
	}
	return errors.Join(errs...)
}

// installProgram puts a program where the daemons' account can reach it.
func installProgram(from, to string) error {
	from, err := realPath(from)
	if err != nil {
		return err
	}
	if info, err := os.Stat(from); err == nil && info.Mode()&0o005 == 0o005 && os.Link(from, to) == nil {
		return nil
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return writeProgram(to, content)
}

// ReplaceDaemon installs another failoverd, which each member runs from its next start.
func (l *Lab) ReplaceDaemon(program []byte) error {
	return cmp.Or(writeProgram(l.failoverd()+".new", program), os.Rename(l.failoverd()+".new", l.failoverd()))
}

func writeProgram(path string, content []byte) error {
	// A child forked meanwhile would hold the file open, and make it too busy to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return errors.Join(os.WriteFile(path, content, 0o755), os.Chmod(path, 0o755))
}

// HandOver gives a tree to the daemons' account.
func (l *Lab) HandOver(root string) error {
	if l.Account == nil {
		return nil
	}
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(l.Account.UID), int(l.Account.GID))
	})
}

// LogTails returns the last lines of every log.
func (l *Lab) LogTails(lines int) string {
	var text strings.Builder
	for _, m := range l.Members {
		text.WriteString(logTail(l.LogFile(m), lines))
		text.WriteString(logTail(filepath.Join(l.NodeDir(m.Name), "state", "postgres.log"), lines))
	}
	return text.String()
}

func logTail(file string, lines int) string {
	content, err := os.ReadFile(file)
	if err != nil || len(content) == 0 {
		return ""
	}
	all := strings.Split(strings.TrimSpace(string(content)), "\n")
	return fmt.Sprintf("%s:\n  %s\n", file, strings.Join(all[max(0, len(all)-lines):], "\n  "))
}
