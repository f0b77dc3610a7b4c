package cli

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/basebackup"
	"github.com/failoverd/failoverd/backup/dirstore"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/backup/s3store"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/testkit/miniotest"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
	"github.com/failoverd/failoverd/internal/ui/cli/backupcli"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
)

// shop is a live database whose backups go to a directory and to a bucket.
type shop struct {
	*pgtest.Server
	t        *testing.T
	minio    miniotest.Server
	archives []*repository.Archive
	id       backup.SystemID
	// dir holds the key, the topology file, the repository "main" and the copies.
	dir, bucket string
}

func newShop(t *testing.T) *shop {
	s := &shop{Server: pgtest.Start(t), t: t, minio: miniotest.Start(t), dir: pgtest.TempDir(t)}
	s.minio.Setenv(t)
	s.bucket = s.minio.Bucket(t)
	s.id = backup.SystemID(pgtest.Value[string](s.Server, "select system_identifier::text from pg_control_system()"))
	key, err := seal.GenerateKey()
	must.Do(t, err)
	example, err := os.ReadFile("../../../examples/backups.yaml")
	must.Do(t, err)
	topology := strings.NewReplacer("/srv/backups", s.path("main"), "boxoffice-backups", s.bucket, "http://127.0.0.1:9000", s.minio.Endpoint,
		"sa-east-1", s.minio.Region, "vault.credentials", s.minio.CredentialsFile(t), "object_lock:", "#").Replace(string(example))
	must.Do(t, errors.Join(os.Mkdir(s.path("main"), 0o700),
		os.WriteFile(s.path("backup.key"), key.File(), 0o600), os.WriteFile(s.path("failoverd.yaml"), []byte(topology), 0o600)))
	bucket, err := s3store.New(t.Context(), model.S3{
		Bucket: s.bucket, Prefix: "production", Endpoint: s.minio.Endpoint, Region: s.minio.Region, PathStyle: true,
	})
	must.Do(t, err)
	for _, store := range []backup.Store{dirstore.New(s.path("main")), bucket} {
		s.archives = append(s.archives, repository.Open("any", store, key).Archive("orders", s.id))
	}
	_, err = basebackup.Take(t.Context(), backup.Database{Node: "db1", Connect: s.Connect}, s.archives, backup.TakeOptions{})
	must.Do(t, err)
	return s
}

func (s *shop) path(name string) string { return filepath.Join(s.dir, name) }

func (s *shop) flush() {
	for _, path := range s.SwitchWAL() {
		for _, archive := range s.archives {
			must.Do(s.t, archive.PushWAL(s.t.Context(), path))
		}
	}
}

// drctl runs drctl restore in the shop's directory.
func (s *shop) drctl(args ...string) (stdout, stderr string, code int) {
	var out, errs strings.Builder
	cmd := exec.Command("drctl", append([]string{"restore"}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = s.dir, &out, &errs, append(os.Environ(), "DRCTL_DIR=", "GORACE=atexit_sleep_ms=0")
	if err := cmd.Run(); cmd.ProcessState == nil {
		s.t.Fatal(err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

// restores makes a copy, and asks it a question with the commands that drctl gives.
func (s *shop) restores(into, query, want string, args ...string) backupcli.RestoreReport {
	s.t.Helper()
	stdout, stderr, code := s.drctl(append(args, "orders", "--into", into, "--key", "backup.key", "--json")...)
	var report backupcli.RestoreReport
	if code != 0 || json.Unmarshal([]byte(stdout), &report) != nil {
		s.t.Fatalf("exit code %d\n%s%s", code, stdout, stderr)
	}
	paste := func(command string) string {
		shell := exec.Command("/bin/sh", "-c", command)
		shell.Dir, shell.Env = "/", pgbin.Environment()
		output, err := shell.Output()
		if err != nil {
			s.t.Fatalf("%s: %v\n%s", command, err, output)
		}
		return string(output)
	}
	paste(report.StartCommand)
	defer paste(report.StopCommand)
	if got := strings.TrimSpace(paste(report.ConnectCommand + ` -XAtc "` + query + `"`)); got != want {
		s.t.Errorf("%s gave %q, want %q", query, got, want)
	}
	return report
}

func (s *shop) fails(code int, want string, args ...string) {
	s.t.Helper()
	if _, stderr, got := s.drctl(append(args, "--into", "failed")...); got != code || !strings.Contains(stderr, want) {
		s.t.Errorf("%q exited %d with %s\nwant %d with %s", args, got, stderr, code, want)
	}
	if _, err := os.Stat(s.path("failed")); err == nil {
		s.t.Errorf("%q left its directory", args)
	}
}

func TestRestoreBringsBackADroppedTableWithNoCluster(t *testing.T) {
	s := newShop(t)
	s.Exec("create table orders as select generate_series(1, 3) as id", "select pg_create_restore_point('three')",
		"insert into orders values (4)")
	before := pgtest.Value[string](s.Server, "select clock_timestamp()::text")
	s.Exec("drop table orders")
	s.flush()
	const count = "select count(*) from orders"

	s.restores("Ana's copy", count, "4", "--from", "main", "--to-time", before)
	must.Do(t, os.MkdirAll(s.path("from-s3/lost+found"), 0o700))
	s.restores("from-s3", "select to_regclass('orders') is null", "t", "--from", "s3://"+s.bucket+"/production",
		"--endpoint", s.minio.Endpoint)

	other, err := seal.GenerateKey()
	must.Do(t, err)
	must.Do(t, os.WriteFile(s.path("other.key"), other.File(), 0o600))
	s.fails(console.ExitFailed, "wrong key", "orders", "--from", "main", "--key", "other.key")
	s.fails(console.ExitFailed, "repository main has no backup of a service named odrers", "odrers", "--from", "main", "--key", "backup.key")
	s.fails(console.ExitFailed, "what can be restored is from", "orders", "--from", "main", "--key", "backup.key", "--to-time", "1h ago")

	s.fails(console.ExitUsage, "system identifier 5, only of ["+string(s.id)+"]", "orders", "--from", "main", "--key",
		"backup.key", "--system-id", "5")

	// The first repository is lost, and the topology knows of another.
	must.Do(t, os.RemoveAll(s.path("main")))
	if report := s.restores("from-file", count, "3", "-f", "failoverd.yaml", "--to-name", "three"); report.Repository != "vault" {
		t.Errorf("the copy came from %s", report.Repository)
	}
}

// serve stands in for the cluster's servers, and returns the admin's directory.
func (s *shop) serve(plan model.BackupPlan, flush func() error) string {
	mux := http.NewServeMux()
	api.Handle(mux, api.RoutePing, func(context.Context, api.Request[api.Empty]) (api.Ping, error) {
		return api.Ping{Formed: true, Current: true}, nil
	})
	api.Handle(mux, api.RouteBackupPlan, func(context.Context, api.Request[api.Empty]) (model.BackupPlan, error) { return plan, nil })
	api.Handle(mux, api.RouteFlush, func(context.Context, api.Request[api.Empty]) (api.Empty, error) { return api.Empty{}, flush() })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Do(s.t, err)
	nodes := s.t.TempDir()
	_, err = nodedir.Init(model.Topology{Cluster: "boxoffice", Servers: map[model.MemberName]model.Server{
		"s1": {Address: model.Address(listener.Addr().String())},
	}}, nodes, nodedir.Options{})
	must.Do(s.t, err)
	dir, err := nodedir.Open(filepath.Join(nodes, "s1"))
	must.Do(s.t, err)
	var serving sync.WaitGroup
	serving.Go(func() { _ = api.Serve(s.t.Context(), tls.NewListener(listener, dir.Credentials.ServerTLS()), mux) })
	s.t.Cleanup(serving.Wait)
	return filepath.Join(nodes, "admin")
}

func TestRestoreAsksTheClusterForItsNewestWALAndWarnsWithoutIt(t *testing.T) {
	s := newShop(t)
	plan := model.BackupPlan{SystemID: s.id, Lineage: backup.Lineage{{Timeline: 1}}, Spec: model.BackupSpec{
		Service:      "orders",
		Backup:       model.Backup{Engine: model.EngineBuiltin, Repositories: []model.RepositoryName{"main"}},
		Repositories: map[model.RepositoryName]model.Repository{"main": {Path: s.path("main")}},
	}}
	s.Exec("create table orders as select 1 as id")
	const query = "select to_regclass('orders') is not null"

	headless := s.serve(plan, func() error { return model.Errorf(model.CodeRefused, "orders has no primary") })
	if report := s.restores("stale", query, "f", "--dir", headless); len(report.Warnings) != 1 ||
		!strings.Contains(report.Warnings[0], "orders has no primary") {
		t.Errorf("the warnings are %q", report.Warnings)
	}
	healthy := s.serve(plan, func() error { s.flush(); return nil })
	if report := s.restores("fresh", query, "t", "--dir", healthy); len(report.Warnings) != 0 {
		t.Errorf("the warnings are %q", report.Warnings)
	}
}
