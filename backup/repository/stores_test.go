package repository_test

import (
	"errors"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/basebackup"
	"github.com/failoverd/failoverd/backup/dirstore"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/backup/s3store"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/testkit/miniotest"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestBackUpExpireAndRestoreOnRealStores(t *testing.T) {
	minio := miniotest.Start(t)
	minio.Setenv(t)
	d := adopt(t, pgtest.StartSmall(t))
	inBucket := func(name string, options model.S3) *repository.Archive {
		options.Endpoint, options.PathStyle = minio.Endpoint, true
		store, err := s3store.New(t.Context(), options)
		must.Do(t, err)
		return repository.Open(name, store, d.key).Archive("orders", d.system)
	}
	locked := inBucket("locked", model.S3{Bucket: minio.LockedBucket(t),
		ObjectLock: model.ObjectLock{Mode: model.LockCompliance, Retain: model.Duration(time.Hour)}})
	archives := []*repository.Archive{
		repository.Open("directory", dirstore.New(t.TempDir()), d.key).Archive("orders", d.system),
		inBucket("plain", model.S3{Bucket: minio.Bucket(t)}), locked,
	}
	var ids []backup.ID
	for _, statement := range []string{"CREATE TABLE events AS SELECT 1", "INSERT INTO events VALUES (2)"} {
		d.Exec(statement)
		outcomes, err := basebackup.Take(t.Context(), d.source(), archives, backup.TakeOptions{})
		must.Do(t, errors.Join(err, outcomes[0].Err, outcomes[1].Err, outcomes[2].Err))
		ids = append(ids, outcomes[0].Backup.ID)
	}
	for _, a := range archives {
		expired, err := a.Expire(t.Context(), nil, time.Minute, time.Now().Add(time.Hour))
		must.Do(t, err)
		want := repository.Expired{Backups: ids[:1], Segments: max(expired.Segments, 1)}
		if a == locked {
			want = repository.Expired{Locked: 1}
		}
		must.Equal(t, "expired in "+a.Repository(), expired, want)
		plan, err := repository.NewSource(a).Plan(t.Context(), backup.Target{})
		must.Do(t, err)
		must.Equal(t, "events from "+a.Repository(), count(boot(t, plan), "events"), 2)
	}
}
