package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/platform/yamltree"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/doctor"
	"github.com/failoverd/failoverd/internal/ui/render"
	"github.com/failoverd/failoverd/internal/ui/support"
)

// anyDir is the directory that was named, which may be a member's and may be broken.
func anyDir(a *console.Console) (string, error) {
	path := a.DirPath()
	if path == "" {
		return "", console.UsageErrorf(
			"no directory: pass --dir or set DRCTL_DIR to one that drctl init made, such as nodes/db1 or nodes/admin")
	}
	return path, nil
}

// optionalTopology is nil if no file was named, and the usual one cannot be seen: under
// sudo -u, the working directory is often closed to the daemon's user.
func optionalTopology(a *console.Console, cmd *cobra.Command, path string) (*model.Topology, error) {
	if _, err := os.Stat(path); err != nil && !cmd.Flags().Changed("file") {
		return nil, nil
	}
	file, err := a.ReadTopology(path)
	if err != nil {
		return nil, err
	}
	return &file.Topology, nil
}

func doctorCommand(a *console.Console) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "doctor --dir DIR [-f FILE]",
		Short: "Check a host and its links, before the first start or later",
		Long: `Check that a server or an agent could work on this host: its directory, user,
certificate, clock, addresses and disks, PostgreSQL and its data, hooks, secrets,
repositories, and the way to every other member. With a proxy's directory, check
its certificates and addresses, and the way to the servers and its services'
nodes. With a person's, check the way to the servers. It changes nothing, and
exits with 1 if a check fails.

Run it as the user that the daemon runs as. Much needs the topology file, though
an agent that has run remembers its own part.`,
		Example: "  sudo -u postgres drctl doctor --dir /var/lib/failoverd/db1 -f failoverd.yaml\n  drctl doctor --dir nodes/admin",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := anyDir(a)
			if err != nil {
				return err
			}
			topology, err := optionalTopology(a, cmd, path)
			if err != nil {
				return err
			}
			report := doctor.Examine(cmd.Context(), dir, topology)
			subject := render.Clean(dir)
			if report.Running {
				subject += ", whose daemon is running,"
			}
			fmt.Fprintf(a.Human(), "%s has %s and %s\n", subject, render.Count(report.Count(summary.LevelFailure), "failure"),
				render.Count(report.Count(summary.LevelWarning), "warning"))
			render.Findings(a.Human(), report.Findings)
			if err := a.Emit(report); err != nil || report.OK {
				return err
			}
			return console.ErrReported
		},
	}
	console.FileFlag(cmd, &path)
	return cmd
}

func supportBundleCommand(a *console.Console) *cobra.Command {
	var path, out string
	cmd := &cobra.Command{
		Use:   "support-bundle [--out FILE]",
		Short: "Write one archive, with no secrets, for somebody who helps you",
		Long: `Write a .tar.gz with versions, each server's view, the topology, events, runs,
jobs, readiness, backups and what doctor finds. What cannot be had is listed as
missing, so it also works while the cluster is down. Only admin can read the
cluster's topology; others can add the file. With the directory of a server,
an agent or a proxy, it describes that host.

Names, addresses and paths stay in it. Keys, logs and rows are never read, and
URLs, SQL, hba lines, arguments and whatever hooks print are removed.`,
		Example: "  drctl support-bundle\n  drctl support-bundle --dir /var/lib/failoverd/db1 --out db1.tar.gz",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := anyDir(a)
			if err != nil {
				return err
			} else if out != "" && exists(out) {
				return console.UsageErrorf("%s exists; choose another --out", out)
			}
			topology, err := optionalTopology(a, cmd, path)
			if _, invalid := errors.AsType[yamltree.Errors](err); err != nil && !invalid && cmd.Flags().Changed("file") {
				return err
			} else if err != nil {
				a.Warn([]string{fmt.Sprintf("%s is left out; to see why: drctl validate -f %[1]s", path)})
			}
			bundle := support.Gather(cmd.Context(), dir, topology)
			var archive bytes.Buffer
			if err := bundle.Write(&archive); err != nil {
				return err
			}
			out = cmp.Or(out, bundle.Name()+".tar.gz")
			if err := createFile(out, archive.Bytes(), 0o600); err != nil {
				return fmt.Errorf("cannot write the bundle: %w; choose another place with --out", err)
			}
			manifest := bundle.Manifest
			fmt.Fprintf(a.Human(), "wrote %s, with %s; to read it before you send it: tar -xzOf %[1]s\n",
				render.Clean(out), render.Count(len(manifest.Files)+1, "file"))
			for _, name := range slices.Sorted(maps.Keys(manifest.Missing)) {
				fmt.Fprintln(a.Human(), " ", render.Clean(fmt.Sprintf("without %s: %s", name, manifest.Missing[name])))
			}
			return a.Emit(struct {
				Path string `json:"path"`
				support.Manifest
			}{out, manifest})
		},
	}
	console.FileFlag(cmd, &path)
	cmd.Flags().StringVar(&out, "out", "", "the `file` to make (default: failoverd-support-TIME.tar.gz)")
	return cmd
}
