package backupcli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/provider/repositories"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
)

const (
	// flushPatience is how long a restore waits for the newest WAL before it does without.
	flushPatience = 20 * time.Second
	// heartbeatMargin is how long after a moment there is sure to be a commit, at which recovery can stop.
	heartbeatMargin = 2 * time.Second
)

// restoreSource finds the backups, and the history to follow if that is known.
func restoreSource(
	a *console.Console, ctx context.Context, service model.ServiceName, f restoreFlags, target backup.Target, warn func(error),
) (backup.Source, backup.Lineage, error) {
	if err := f.checkSource(); err != nil {
		return nil, nil, err
	}
	var plan model.BackupPlan
	var client *api.Client
	var err error
	switch {
	case f.from != "":
		plan.Spec, err = f.loneRepository(service)
	case f.file != "":
		plan.Spec, err = specInFile(a, f.file, service)
	default:
		if client, err = a.Connect(); err != nil {
			return nil, nil, withoutCluster(err, service)
		}
		defer client.Close()
		if plan, err = client.BackupPlan(ctx, service); model.CodeOf(err) == model.CodeUnavailable {
			err = withoutCluster(fmt.Errorf("the cluster cannot be reached: %w", err), service)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	backups, err := openRepositories(a, plan.Spec, f)
	if err != nil {
		return nil, nil, err
	}
	if id := backup.SystemID(f.systemID); id != "" && id != plan.SystemID {
		if err := backups.CheckSystem(ctx, id); err != nil {
			return nil, nil, console.UsageErrorf("--system-id: %v", err)
		}
		plan.SystemID, plan.Lineage = id, nil
	} else if client != nil {
		if err := flushFor(ctx, client, plan.Spec, target); err != nil && ctx.Err() == nil {
			warn(fmt.Errorf("the primary's newest WAL may not be archived, so its last commits may be out of reach: %w", err))
		}
	}
	if f.timeline != 0 {
		plan.Lineage = backup.Lineage{{Timeline: backup.Timeline(f.timeline)}}
	}
	source, err := backups.Source(ctx, plan.SystemID, model.RepositoryName(f.repository))
	return source, plan.Lineage, err
}

func (f restoreFlags) checkSource() error {
	if _, err := strconv.ParseUint(f.systemID, 10, 64); f.systemID != "" && err != nil {
		return console.UsageErrorf("--system-id is %.80q; expected the number that pg_controldata calls the database system identifier",
			f.systemID)
	}
	if (f.endpoint != "" || f.s3Region != "") && !strings.HasPrefix(f.from, "s3://") {
		return console.UsageErrorf("--endpoint and --s3-region go with --from s3://bucket/prefix")
	}
	return nil
}

func withoutCluster(err error, service model.ServiceName) error {
	command := fmt.Sprintf("drctl restore %s --into DIR --key backup.key", service)
	return fmt.Errorf("%w\n  a restore needs no cluster; name the repository, or a topology file that does:\n"+
		"    %[2]s --from /path/to/repository\n    %[2]s --from s3://bucket/prefix\n    %[2]s -f failoverd.yaml", err, command)
}

func specInFile(a *console.Console, path string, service model.ServiceName) (model.BackupSpec, error) {
	file, err := a.ReadTopology(path)
	if err != nil {
		return model.BackupSpec{}, err
	}
	spec, ok := file.Topology.BackupSpec(service)
	if !ok {
		return spec, console.UsageErrorf("%s has no service %s with a backup section", file.Name, service)
	}
	return spec, nil
}

// loneRepository describes the repository at --from, under that name.
func (f restoreFlags) loneRepository(service model.ServiceName) (model.BackupSpec, error) {
	var repository model.Repository
	if place, isS3 := strings.CutPrefix(f.from, "s3://"); isS3 {
		bucket, path, _ := strings.Cut(place, "/")
		prefix, ok := config.ParsePrefix(path)
		// Neither value is repeated, since a mistaken one may hold a password.
		if !ok || !config.IsBucket(bucket) {
			return model.BackupSpec{}, console.UsageErrorf("--from does not name a bucket; expected s3://bucket or s3://bucket/prefix, " +
				"with credentials in the AWS settings")
		}
		if f.endpoint != "" && !model.IsURL(f.endpoint) {
			return model.BackupSpec{}, console.UsageErrorf("--endpoint is not an http:// or https:// URL with no user name or password")
		}
		repository.S3 = model.S3{Bucket: bucket, Prefix: prefix, Endpoint: f.endpoint, Region: f.s3Region, PathStyle: f.endpoint != ""}
	} else if info, err := os.Stat(f.from); err != nil || !info.IsDir() {
		return model.BackupSpec{}, console.UsageErrorf("--from is not a repository's directory or s3://bucket/prefix: %v",
			cmp.Or(err, errors.New(f.from+" is a file")))
	} else if repository.Path, err = filepath.Abs(f.from); err != nil {
		return model.BackupSpec{}, err
	}
	name := model.RepositoryName(f.from)
	return model.BackupSpec{
		Service:      service,
		Backup:       model.Backup{Engine: model.EngineBuiltin, Repositories: []model.RepositoryName{name}},
		Repositories: map[model.RepositoryName]model.Repository{name: repository},
	}, nil
}

func openRepositories(a *console.Console, spec model.BackupSpec, f restoreFlags) (*repositories.Set, error) {
	names := spec.Backup.Destinations()
	if f.repository != "" && !slices.Contains(names, model.RepositoryName(f.repository)) {
		return nil, console.UsageErrorf("--repository is %.80q; expected one of those of %s: %q", f.repository, spec.Service, names)
	}
	credentials := a.DirPath()
	baseDir, err := filepath.Abs(cmp.Or(credentials, filepath.Dir(f.file)))
	if err != nil {
		return nil, err
	}
	var key seal.Key
	if spec.Backup.Traits().UsesKey {
		if key, err = readingKey(f.key, credentials); err != nil {
			return nil, err
		}
	}
	return repositories.Open(spec, baseDir, key), nil
}

func readingKey(path, credentials string) (seal.Key, error) {
	const hint = "pass --key with the backup.key that drctl init made in the directory of admin"
	if path == "" && credentials == "" {
		return seal.Key{}, console.UsageErrorf("a restore needs the backup key; " + hint)
	}
	path = cmp.Or(path, nodedir.Dir{Path: credentials}.BackupKeyFile())
	key, err := nodedir.ReadBackupKey(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return key, console.UsageErrorf("there is no backup key at %s; %s", path, hint)
	case err != nil:
		return key, console.UsageErrorf("cannot read the backup key: %v", err)
	case !key.CanRead():
		return key, console.UsageErrorf("%s is a public key, which cannot read backups; %s", path, hint)
	}
	return key, nil
}

// flushFor has the primary archive its newest WAL, unless the target is too old to need it.
func flushFor(ctx context.Context, client *api.Client, spec model.BackupSpec, target backup.Target) error {
	ctx, cancel := context.WithTimeout(ctx, flushPatience)
	defer cancel()
	if !target.Time.IsZero() {
		age := time.Since(target.Time)
		if age > 2*spec.Backup.ArchiveTimeout.Std()+time.Minute {
			return nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(heartbeatMargin - age):
		}
	}
	return client.FlushWAL(ctx, spec.Service)
}
