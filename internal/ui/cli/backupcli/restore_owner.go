package backupcli

import (
	"errors"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
)

// account is the user to whom root gives a copy, since PostgreSQL refuses to run as root.
type account struct {
	backup.Owner
	// name is empty for a user whom the host does not list.
	name string
}

// become returns the words before a command that root is to run as the account.
func (a *account) become() []string {
	if a.name == "" {
		return []string{"setpriv", "--reuid", strconv.Itoa(a.UID), "--regid", strconv.Itoa(a.GID), "--clear-groups"}
	}
	// With sudo, the command also works for somebody who ran `sudo drctl`.
	if _, err := exec.LookPath("sudo"); err == nil {
		return []string{"sudo", "-u", a.name}
	}
	return []string{"runuser", "-u", a.name, "--"}
}

// chooseOwner returns nil if the copy is for the user who runs drctl.
func chooseOwner(name, dir string) (*account, error) {
	self := os.Geteuid()
	if name == "" {
		if self != 0 {
			return nil, nil
		}
		return defaultOwner(dir)
	}
	owner, err := lookUpAccount(name)
	switch {
	case err != nil:
		return nil, console.UsageErrorf("--owner is %.80q, but this host has no such user", name)
	case owner.UID == 0:
		return nil, console.UsageErrorf("--owner is root, as whom PostgreSQL will not run; expected another user, such as postgres")
	case owner.UID == self:
		return nil, nil
	case self != 0:
		return nil, console.UsageErrorf("only root can give a copy to %s; leave --owner out to keep it yourself", owner.name)
	}
	return owner, nil
}

func defaultOwner(dir string) (*account, error) {
	for _, path := range []string{dir, filepath.Dir(dir)} {
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid != 0 {
			uid := strconv.Itoa(int(stat.Uid))
			if owner, err := lookUpAccount(uid); err == nil {
				return owner, nil
			}
			return &account{Owner: backup.Owner{UID: int(stat.Uid), GID: int(stat.Gid)}}, nil
		}
	}
	owner, err := lookUpAccount("postgres")
	if err != nil {
		return nil, console.UsageErrorf("PostgreSQL will not run as root, and this host has no user postgres; name another with --owner")
	}
	return owner, nil
}

func lookUpAccount(nameOrID string) (*account, error) {
	found, err := user.Lookup(nameOrID)
	if err != nil {
		if found, err = user.LookupId(nameOrID); err != nil {
			return nil, err
		}
	}
	uid, uidErr := strconv.Atoi(found.Uid)
	gid, gidErr := strconv.Atoi(found.Gid)
	return &account{backup.Owner{UID: uid, GID: gid}, found.Username}, errors.Join(uidErr, gidErr)
}
