package adopt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/backup/restore"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
	"github.com/failoverd/failoverd/internal/platform/disk"
)

const hostMark = "# Added by drctl adopt, for the host of this restored copy.\n"

// IsCopy reports whether the directory is a restored copy, which is still isolated.
func (n Node) IsCopy() bool {
	_, err := os.Stat(n.Path(restore.MarkerFile))
	return err == nil
}

// surveyCopy looks at a restored copy as it will be with its configuration back. For that it
// makes a directory of links to the copy's entries, in which the configuration has its usual names.
func (n Node) surveyCopy(ctx context.Context) model.Survey {
	view, err := os.MkdirTemp(n.SocketDir, "copy-")
	if err != nil {
		return model.Survey{Obstacles: []string{err.Error()}}
	}
	defer func() { _ = os.RemoveAll(view) }()
	s := &survey{Node: n}
	s.DataDir = view
	if err = n.linkInto(ctx, view); err == nil {
		err = s.lookAtCopy(ctx)
	}
	if err != nil {
		s.refuse("%v", err)
	}
	actual := strings.NewReplacer(view, n.DataDir).Replace
	for i := range s.found.Obstacles {
		s.found.Obstacles[i] = actual(s.found.Obstacles[i])
	}
	for i := range s.found.Changes {
		s.found.Changes[i].What = actual(s.found.Changes[i].What)
	}
	s.found.Layout = s.Layout
	s.found.Layout.HBAFile, s.found.Layout.IdentFile = n.AccessFiles(postgres.Inherited{})
	return s.found
}

func (n Node) linkInto(ctx context.Context, view string) error {
	for _, dir := range []string{restore.OriginalDir, "."} {
		for _, name := range n.list(dir) {
			from, to := n.Path(dir, name), filepath.Join(view, name)
			var err error
			if _, absent := os.Lstat(to); absent == nil || name == "postmaster.pid" {
				continue
			} else if name == "postgresql.conf" {
				// The view must have a file of its own, and not a link to the copy's.
				if from, err = filepath.EvalSymlinks(from); err == nil {
					err = disk.Copier{}.Copy(ctx, from, to)
				}
			} else {
				err = os.Symlink(from, to)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *survey) lookAtCopy(ctx context.Context) (err error) {
	if err := s.identify(ctx); err != nil {
		return err
	}
	s.found.Primary, s.found.Copy = true, true
	if s.found.Lineage, err = s.Lineage(s.found.Redo.Timeline); err != nil {
		return err
	}
	if s.own, err = s.ownSettings(); err != nil {
		return err
	}
	if err := s.defaultSockets(ctx); err != nil {
		return err
	}
	// The backup has the addresses of the node that it was taken on.
	s.Layout = model.Layout{KeepsTLS: true, Options: s.hostSettings()}
	s.Layout.HBAFile, s.Layout.IdentFile = s.AccessFiles(postgres.Inherited{})
	if s.own, err = s.ownSettings(); err != nil {
		return err
	}
	s.change(model.ChangeFile, "give the restored copy the configuration that it was backed up with, but for this node's address")
	for _, oid := range s.list("pg_tblspc") {
		s.change(model.ChangeFile, "move the tablespace with the OID %s out of the copy, to a directory beside it", oid)
	}
	s.checkSettings()
	return s.planAdoption(ctx)
}

// hostSettings returns the addresses that a copy has on this node.
func (s *survey) hostSettings() map[string]string {
	port := strconv.Itoa(int(s.Address.Port()))
	settings := map[string]string{"port": port, "listen_addresses": string(s.Address.Host()), "cluster_name": string(s.Settings.Node)}
	theirs := strings.Split(strings.ReplaceAll(s.own["listen_addresses"], " ", ""), ",")
	everywhere := slices.DeleteFunc(theirs, func(address string) bool {
		return !slices.Contains([]string{"*", "0.0.0.0", "::"}, address)
	})
	if len(everywhere) > 0 {
		settings["listen_addresses"] = strings.Join(everywhere, ",")
	}
	settings[socketsSetting] = strings.Join(slices.DeleteFunc(strings.Split(s.own[socketsSetting], ","), func(dir string) bool {
		return unix.Access(strings.Trim(dir, ` "`), unix.W_OK) != nil
	}), ",")
	return settings
}

// HoldWAL gives a stopped copy the slots of its repositories, so that they get every segment of its timeline.
func (n Node) HoldWAL(ctx context.Context) error {
	if len(n.Slots) == 0 {
		return nil
	}
	// The names are of letters, digits and underscores.
	_, err := n.runSingleUser(ctx, forRoles, fmt.Sprintf("select pg_create_physical_replication_slot(name, true) "+
		"from unnest('{%s}'::name[]) as name where name not in (select slot_name from pg_replication_slots)", strings.Join(n.Slots, ",")))
	if err != nil {
		return err
	}
	return n.KeepFork(ctx, n.Slots)
}

// Open makes a stopped, restored copy an ordinary database of this node. It can be repeated after a crash.
func (n Node) Open(ctx context.Context) error {
	original := n.Path(restore.OriginalDir, "postgresql.conf")
	if _, err := os.Stat(original); err == nil {
		if err := n.MoveOut(ctx, func(entry string) (string, error) {
			if entry == postgres.LogEntry {
				return "", nil
			}
			return n.NewHome(entry, ""), nil
		}); err != nil {
			return err
		}
		if err := n.HoldWAL(ctx); err != nil {
			return err
		}
		own := hostMark + pgconf.FormatParameters(n.Layout.Options)
		_, err := pgconf.Edit(original, func(text string) string { return pgconf.Append(strings.TrimSuffix(text, own), own) })
		auto := postgres.Instance{DataDir: filepath.Dir(original)}
		if err := errors.Join(err, auto.EditAuto(n.Layout.Options, nil)); err != nil {
			return err
		}
	}
	return restore.Release(n.DataDir)
}
