package backupcli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/summary"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/restore"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/provider/repositories"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
)

// restoreFlags are the arguments of drctl restore, as typed.
type restoreFlags struct {
	into, owner, binDir      string
	toTime, toLSN, toName    string
	repository, systemID     string
	timeline                 uint32
	key, file                string
	from, endpoint, s3Region string
	preload                  []string
}

// RestoreCommand is drctl restore.
func RestoreCommand(a *console.Console) *cobra.Command {
	var f restoreFlags
	var replace, detach bool
	var request api.ReplaceRequest
	cmd := &cobra.Command{
		Use:   "restore SERVICE (--into DIR | --replace)",
		Short: "Restore a database as of any moment, into an empty directory or in place",
		Long: `Restore a copy of a service's database into an empty directory on this host, as
of the latest moment or an earlier one. Nothing that exists is changed. The copy
is left stopped, and can run beside the live database: it listens only on a
socket, and neither archives nor replicates.

This host needs PostgreSQL's server programs, a way to a repository, and
backup.key. With --from or -f it needs no cluster. For a service that pgBackRest
backs up, it needs pgbackrest and its configuration in place of the key.

--replace takes production itself back, to any target or to the latest moment.
The primary's host restores beside the live data, and only then is the primary
stopped and the copy put in its place. The standbys are cloned again, and every
old directory is kept.`,
		Example: `  drctl restore orders --into /srv/copy --to-time "15m ago"
  drctl restore orders --into /srv/copy --to-time "2026-03-14 15:09:26+00"
  drctl restore orders --into /srv/copy --from /srv/backups --key backup.key
  drctl restore orders --into /srv/copy --from s3://bucket/prefix --key backup.key
  drctl restore orders --into /srv/copy -f failoverd.yaml --key backup.key
  drctl restore orders --replace --to-time "2026-03-14 15:09:26+00"`,
		Args: console.ServiceArg(console.Required),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := console.RefuseEmptyFlags(cmd, "to-time", "to-lsn", "to-name", "from", "file", "repository", "system-id",
				"key", "owner"); err != nil {
				return err
			}
			if replace {
				return replaceInPlace(a, cmd, args, f, request, detach)
			} else if request.DryRun || request.Reason != "" || detach {
				return console.UsageErrorf("--dry-run, --reason and --detach go with --replace")
			}
			if cmd.Flags().Changed("timeline") && f.timeline == 0 {
				return console.UsageErrorf("--timeline is 0; timelines are numbered from 1")
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			err := restoreInto(a, ctx, console.ServiceOf(args), f)
			if err != nil && ctx.Err() != nil {
				return interrupted(f.into)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.into, "into", "", "the `directory` of the copy, which must be empty or absent")
	flags.StringVar(&f.toTime, "to-time", "", "stop at this `time`, which has a zone or ends in \"ago\"")
	flags.StringVar(&f.toLSN, "to-lsn", "", "stop at this `LSN`, such as 0/3000060")
	flags.StringVar(&f.toName, "to-name", "", "stop at the restore point of this `name`")
	flags.StringVar(&f.repository, "repository", "", "use only the repository of this `name` (default: each in turn)")
	flags.StringVar(&f.key, "key", "", "the `file` of the backup key (default: backup.key in your credentials' directory)")
	fromFlags(cmd, &f)
	flags.StringVarP(&f.file, "file", "f", "", "ask no cluster, and read the repositories that this topology `file` names")
	flags.StringVar(&f.systemID, "system-id", "",
		"the database's system `identifier` (default: the cluster's, or that of the newest backup)")
	flags.Uint32Var(&f.timeline, "timeline", 0, "follow the timeline of this `number` (default: the cluster's, or the highest)")
	flags.StringVar(&f.binDir, "bin-dir", "", "the `directory` of PostgreSQL's programs (default: those of the backup's version)")
	flags.StringVar(&f.owner, "owner", "", "as root, the `user` to own the copy (default: the owner of DIR or its parent, else postgres)")
	flags.StringSliceVar(&f.preload, "preload", nil, "also preload this `library`, for an extension of which the repository has no record")
	flags.BoolVar(&replace, "replace", false, "take production itself back, in place of making a copy")
	console.RunFlags(cmd, &request.RunRequest, &detach)
	for _, local := range []string{
		"into", "repository", "from", "endpoint", "s3-region", "file", "system-id", "timeline", "bin-dir", "owner", "preload",
	} {
		cmd.MarkFlagsMutuallyExclusive("replace", local)
	}
	cmd.MarkFlagsMutuallyExclusive("to-time", "to-lsn", "to-name")
	cmd.MarkFlagsMutuallyExclusive("from", "file")
	cmd.MarkFlagsMutuallyExclusive("from", "repository")
	return cmd
}

func interrupted(dir string) error {
	if checkEmpty(dir) != nil {
		return fmt.Errorf("interrupted, and %s could not be emptied again; remove what is in it", dir)
	}
	return fmt.Errorf("interrupted; nothing is left in %s", dir)
}

func restoreInto(a *console.Console, ctx context.Context, service model.ServiceName, f restoreFlags) error {
	debug.SetMemoryLimit(repositories.MemoryLimit)
	target, err := f.target(time.Now())
	if err != nil {
		return err
	}
	if f.into == "" {
		return console.UsageErrorf("--into is missing; expected an empty directory for the copy, as in: drctl restore %s --into /srv/copy",
			service)
	}
	dir, err := filepath.Abs(f.into)
	if err != nil {
		return err
	}
	if err := checkEmpty(dir); err != nil {
		return err
	}
	view := newRestoreView(a, service, dir, target)
	source, lineage, err := restoreSource(a, ctx, service, f, target, view.warn)
	if err != nil {
		return err
	}
	owner, err := chooseOwner(f.owner, dir)
	if err != nil {
		return err
	}
	target.Lineage = lineage
	options := restore.Options{
		Target: target, AnyTimeline: f.timeline == 0, Preload: f.preload,
		Planned: view.planned, Progress: view.bar.Update, Warn: view.warn,
	}
	if owner != nil {
		options.Owner = &owner.Owner
	}
	if f.binDir != "" {
		if options.BinDir, err = filepath.Abs(f.binDir); err != nil {
			return err
		}
	}
	result, err := restore.Into(ctx, source, dir, options)
	view.bar.Close()
	if err != nil {
		return err
	}
	return view.finish(result, owner)
}

func (f restoreFlags) target(now time.Time) (target backup.Target, err error) {
	switch {
	case f.toTime != "":
		target.Time, err = console.ParseMoment(f.toTime, now)
	case f.toLSN != "":
		if target.LSN, err = wal.ParseLSN(f.toLSN); err != nil || target.LSN == 0 {
			err = console.UsageErrorf("--to-lsn is %.80q; expected an LSN such as 0/3000060", f.toLSN)
		}
	case len(f.toName) > api.MaxRestorePoint || strings.ContainsFunc(f.toName, unicode.IsControl):
		err = console.UsageErrorf("--to-name is %.80q; expected the name of a restore point, on one line of at most %d bytes",
			f.toName, api.MaxRestorePoint)
	default:
		target.Name = f.toName
	}
	return target, err
}

// checkEmpty only spares the cluster a request; the restore checks again as it takes the directory.
func checkEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return console.UsageErrorf("cannot restore into %s: %v", dir, errors.Unwrap(err))
	}
	for _, entry := range entries {
		// A new file system has lost+found.
		if name := entry.Name(); name != "lost+found" {
			return console.UsageErrorf("%s is not empty: it holds %q; a restore overwrites nothing, so choose an empty or a new directory",
				dir, name)
		}
	}
	return nil
}

// replaceInPlace is drctl restore --replace.
func replaceInPlace(
	a *console.Console, cmd *cobra.Command, args []string, f restoreFlags, request api.ReplaceRequest, detach bool,
) (err error) {
	target, err := f.target(time.Now())
	if err != nil {
		return err
	}
	request.ToTime, request.ToLSN, request.ToName = target.Time, target.LSN, target.Name
	client, err := a.Connect()
	if err != nil {
		return err
	}
	defer client.Close()
	plan, err := client.BackupPlan(cmd.Context(), console.ServiceOf(args))
	if err != nil {
		return err
	}
	var key seal.Key
	if plan.Spec.Backup.Traits().UsesKey {
		if key, err = readingKey(f.key, a.DirPath()); err != nil {
			return err
		}
	}
	action := fmt.Sprintf("drop from %s all that was committed after %s", args[0], model.Moment(target.Time, target.LSN, target.Name))
	if target.Time.IsZero() && target.LSN == 0 && target.Name == "" {
		action = fmt.Sprintf("replace %s with the latest moment of its backups, and drop all that they lack", args[0])
	}
	return a.StartRun(cmd.Context(), client, action, &request.RunRequest, detach, func(ctx context.Context) (summary.Run, error) {
		if key.CanRead() {
			request.Key = key.File()
		}
		return client.Replace(ctx, console.ServiceOf(args), request)
	})
}
