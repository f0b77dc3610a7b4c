package doctor

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/fields"
	"github.com/failoverd/failoverd/internal/provider/hook"
	"github.com/failoverd/failoverd/internal/provider/repositories"
	"github.com/failoverd/failoverd/internal/provider/webhook"
)

// checkNeeds looks for each hook, file and variable that the topology names for the servers. It runs none, and shows no content.
func (e *exam) checkNeeds(topology model.Topology) {
	seen := map[[2]string]bool{}
	fields.Visit(topology, func(text fields.Text) {
		if seen[[2]string{text.Key, text.Value}] {
			return
		}
		seen[[2]string{text.Key, text.Value}] = true
		switch text.Key {
		case "run", "headroom":
			e.checkHook(text, "put it on every server, since any may lead, and make it executable")
		case "secret_file", "token_file", "password_file", "credentials_file", "kubeconfig", "ca_file":
			e.checkFile(text)
		case "secret_env", "token_env", "password_env":
			if os.Getenv(text.Value) == "" {
				e.warn("secret", "see that the daemon's environment has it", "$%s, for %s, is not set in this shell", text.Value, text.Path)
			} else {
				e.ok("secret", "$%s is set in this shell; the daemon's environment needs it too", text.Value)
			}
		}
	})
}

// withoutNodeFaults returns the drills less the faults that an agent injects, whose hooks no server needs.
func withoutNodeFaults(topology model.Topology) map[model.DrillName]model.Drill {
	drills := maps.Clone(topology.Drills)
	for name, drill := range drills {
		if len(topology.Services[drill.Service].Nodes()) > 0 {
			drill.Fault = nil
			drills[name] = drill
		}
	}
	return drills
}

func (e *exam) checkFaultHooks() {
	for _, name := range slices.Sorted(maps.Keys(e.topology.Drills)) {
		drill := e.topology.Drills[name]
		_, isNode := e.topology.Services[drill.Service].Nodes()[e.dir.Identity.Name]
		if isNode && drill.Fault != nil && drill.Fault.Run != "" {
			e.checkHook(fields.Text{Value: drill.Fault.Run, Path: "drills." + string(name) + ".fault.run"},
				"put it on every node of the service, since any may be the primary, and make it executable")
		}
	}
}

func (e *exam) checkHook(name fields.Text, fix string) {
	const check = "hook"
	path := filepath.Join(e.dir.HooksDir(), name.Value)
	err := hook.Check(e.dir.HooksDir(), name.Value)
	if err == nil {
		_, err = exec.LookPath(path)
	}
	if err != nil {
		e.fail(check, fix, "for %s: %v", name.Path, err)
	} else if !canStart(path) {
		e.fail(check, "begin it with a #! line that names an installed program, and save it with Unix line ends",
			"%s, for %s, is neither a program nor a script that can start", path, name.Path)
	} else {
		e.ok(check, "%s can be run", path)
	}
}

// canStart reads the beginning of an executable as the kernel does.
func canStart(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return true // A program needs only to be executable.
	}
	defer file.Close()
	head := make([]byte, 256)
	n, _ := file.Read(head)
	line, isScript := strings.CutPrefix(strings.Split(string(head[:n]), "\n")[0], "#!")
	if words := strings.Fields(line); isScript && len(words) > 0 {
		return !strings.Contains(line, "\r") && unix.Access(words[0], unix.X_OK) == nil
	}
	return strings.HasPrefix(line, "\x7fELF")
}

func (e *exam) checkFile(name fields.Text) {
	const check = "secret"
	path := e.dir.Place(name.Value)
	info, err := os.Stat(path)
	if err == nil {
		err = unix.Access(path, unix.R_OK)
	}
	if err == nil && slices.Contains([]string{"secret_file", "token_file", "password_file"}, name.Key) {
		_, err = webhook.Secret("the secret", "", path, "")
	}
	switch {
	case err != nil:
		e.fail(check, "put "+path+" on this host, where the daemon's user can read it", "for %s: %v", name.Path, err)
	case info.Mode()&0o007 != 0 && name.Key != "ca_file" && !strings.HasPrefix(path, e.dir.Path+"/"):
		e.warn(check, "chmod o= "+path, "%s is open to every user", path)
	default:
		e.ok(check, "%s can be read", path)
	}
}

// checkBackups only lists each repository.
func (e *exam) checkBackups(ctx context.Context) {
	const check = "repository"
	for _, service := range e.services() {
		spec, backedUp := e.topology.BackupSpec(service)
		if !backedUp {
			continue
		} else if !spec.Backup.Traits().UsesRepositories {
			e.checkPgBackRest(spec.Backup)
			continue
		}
		key, err := e.dir.BackupKey()
		if err != nil {
			e.fail("directory", fixInit, "%v", err)
			return
		} else if spec.Backup.Verify.Node == e.dir.Identity.Name && !key.CanRead() {
			e.fail("directory", fixInit, "%s runs the restore tests of %s, but has no backup.key", e.dir.Identity.Name, service)
		}
		for _, name := range spec.Backup.Repositories {
			ctx, cancel := context.WithTimeout(ctx, api.ListingWait)
			_, err := repositories.Open(spec, e.dir.Path, key).Systems(ctx, name)
			cancel()
			switch path := spec.Repositories[name].Path; {
			case path != "" && !mayWrite(path, e.daemonUser()):
				e.fail(check, "mount or make it on every node, and let "+userName(e.daemonUser())+" write to it",
					"%s, the path of %s, is missing or cannot be written to", path, name)
			case err != nil:
				e.fail(check, "check its address and this host's credentials; drctl iam-policy prints what AWS must allow",
					"%s cannot be listed: %v", name, err)
			default:
				e.ok(check, "%s can be listed", name)
			}
		}
	}
}

func (e *exam) checkPgBackRest(backup model.Backup) {
	if path, err := exec.LookPath("pgbackrest"); err != nil {
		e.fail("repository", "install pgBackRest", "the backups need pgbackrest, which is not on PATH")
	} else {
		e.ok("repository", "%s is installed, and checks its own stanza with its check command", path)
	}
	if backup.ConfigFile != "" {
		e.checkFile(fields.Text{Value: backup.ConfigFile, Path: "backup.config_file"})
	}
}
