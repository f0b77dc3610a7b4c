package s3store

import (
	"cmp"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/testkit/miniotest"
	"github.com/failoverd/failoverd/internal/testkit/storetest"
)

type minio struct{ miniotest.Server }

func (m minio) open(t *testing.T, options model.S3) backup.Store {
	t.Helper()
	options.Endpoint, options.PathStyle = cmp.Or(options.Endpoint, m.Endpoint), true
	s, err := New(t.Context(), options)
	storetest.WantError(t, err, nil)
	return s
}

// proxy returns an endpoint that leads to MinIO, except that it denies the requests
// for which deny is true.
func (m minio) proxy(t *testing.T, deny func(*http.Request) bool) string {
	target, err := url.Parse(m.Endpoint)
	storetest.WantError(t, err, nil)
	forward := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if deny(r) {
			http.Error(w, "<Error><Code>AccessDenied</Code><Message>Access Denied.</Message></Error>", http.StatusForbidden)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func listsVersions(r *http.Request) bool { return r.URL.Query().Has("versions") }

func TestOnMinIO(t *testing.T) {
	m := minio{miniotest.Start(t)}
	m.Setenv(t)
	for name, options := range map[string]func(*testing.T) model.S3{
		"PlainBucket":       func(t *testing.T) model.S3 { return model.S3{Bucket: m.Bucket(t)} },
		"VersionsAndPrefix": func(t *testing.T) model.S3 { return model.S3{Bucket: m.LockedBucket(t), Prefix: "/some/where/"} },
		"NoRightToListVersions": func(t *testing.T) model.S3 {
			return model.S3{Bucket: m.Bucket(t), Endpoint: m.proxy(t, listsVersions)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) backup.Store { return m.open(t, options(t)) })
		})
	}
	t.Run("LockedObjectStays", m.lockedObjectStays)
	t.Run("ObjectGoesForGoodOnceItsLockEnds", m.lockEnds)
	t.Run("MarkersAndNewerVersionsHideNothing", m.nothingHides)
	t.Run("LockNeedsABucketThatHasIt", m.lockNeedsBucket)
	t.Run("DeniedDeletionIsNotALock", m.deniedDeletion)
	t.Run("ListingIsWholeOrAnError", m.listingIsWhole)
	t.Run("MissingBucketIsNotEmpty", m.missingBucket)
	t.Run("OwnCredentialsAndRole", m.ownCredentials)
}

func (m minio) lockedObjectStays(t *testing.T) {
	for _, mode := range []model.LockMode{model.LockGovernance, model.LockCompliance} {
		s := m.open(t, model.S3{Bucket: m.LockedBucket(t), ObjectLock: lock(mode, time.Hour)})
		storetest.Put(t, s, "a/1")
		storetest.WantError(t, s.Delete(t.Context(), "a/1"), backup.ErrLocked)
		storetest.WantContent(t, s, "a/1", "a/1")
		storetest.WantKeys(t, s, "a/", "a/1")
	}
}

func (m minio) lockEnds(t *testing.T) {
	bucket := m.LockedBucket(t)
	s := m.open(t, model.S3{Bucket: bucket, ObjectLock: lock(model.LockCompliance, 3*time.Second)})
	storetest.Put(t, s, "a/1")
	err := backup.ErrLocked
	for deadline := time.Now().Add(time.Minute); errors.Is(err, backup.ErrLocked) &&
		time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		err = s.Delete(t.Context(), "a/1")
	}
	storetest.WantError(t, err, nil)
	left, err := m.Client().ListObjectVersions(t.Context(), &s3.ListObjectVersionsInput{Bucket: &bucket})
	storetest.WantError(t, err, nil)
	if len(left.Versions)+len(left.DeleteMarkers) > 0 {
		t.Errorf("%d versions and %d markers are left", len(left.Versions), len(left.DeleteMarkers))
	}
}

func (m minio) nothingHides(t *testing.T) {
	bucket := m.LockedBucket(t)
	s := m.open(t, model.S3{Bucket: bucket, ObjectLock: lock(model.LockCompliance, time.Hour)})
	keys := []string{"a/b/deleted", "a/c/replaced"}
	storetest.Put(t, s, keys...)
	_, err := m.Client().DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &bucket, Key: &keys[0]})
	storetest.WantError(t, err, nil)
	_, err = m.Client().PutObject(t.Context(), &s3.PutObjectInput{Bucket: &bucket, Key: &keys[1], Body: strings.NewReader("other")})
	storetest.WantError(t, err, nil)

	if folders, err := s.Folders(t.Context(), "a/"); err != nil || len(folders) != 2 {
		t.Errorf("the folders are %q (%v), want b and c", folders, err)
	}
	for _, key := range keys {
		storetest.WantKeys(t, s, "a/", keys...)
		storetest.WantContent(t, s, key, key)
		storetest.WantError(t, s.Put(t.Context(), key, []byte("third")), backup.ErrExists)
		storetest.WantError(t, s.Delete(t.Context(), key), backup.ErrLocked)
		storetest.WantContent(t, s, key, key)
	}
}

func (m minio) lockNeedsBucket(t *testing.T) {
	s := m.open(t, model.S3{Bucket: m.Bucket(t), ObjectLock: lock(model.LockCompliance, time.Hour)})
	if err := s.Put(t.Context(), "a/1", []byte("1")); err == nil || !strings.Contains(err.Error(), "ObjectLock") {
		t.Errorf("got %v, want an error that names Object Lock", err)
	}
	storetest.WantKeys(t, s, "a/")
}

func (m minio) deniedDeletion(t *testing.T) {
	s := m.open(t, model.S3{Bucket: m.LockedBucket(t),
		Endpoint: m.proxy(t, func(r *http.Request) bool { return r.Method == http.MethodDelete })})
	storetest.Put(t, s, "a/1")
	if err := s.Delete(t.Context(), "a/1"); !hasCode(err, "AccessDenied") {
		t.Errorf("got %v, want AccessDenied", err)
	}
}

func (m minio) listingIsWhole(t *testing.T) {
	bucket := m.Bucket(t)
	s := m.open(t, model.S3{Bucket: bucket})
	keys := []string{"a/1", "a/2", "a/3", "a/4", "a/5"}
	storetest.Put(t, s, keys...)
	for _, plain := range []bool{false, true} {
		var broken atomic.Bool
		s := m.open(t, model.S3{Bucket: bucket, Endpoint: m.proxy(t, func(r *http.Request) bool {
			return plain && listsVersions(r) || broken.Load() && (r.URL.Query().Has("key-marker") || r.URL.Query().Has("continuation-token"))
		})})
		s.(*store).pageSize = 2
		storetest.WantKeys(t, s, "a/", keys...)
		broken.Store(true)
		if objects, err := s.List(t.Context(), "a/"); err == nil {
			t.Errorf("with the second page denied, got %v and no error", objects)
		}
	}
}

func (m minio) missingBucket(t *testing.T) {
	s := m.open(t, model.S3{Bucket: "never-made"})
	_, getErr := s.Get(t.Context(), "a/1", 1)
	_, listErr := s.List(t.Context(), "a/")
	for _, err := range []error{getErr, listErr, s.Put(t.Context(), "a/1", nil), s.Delete(t.Context(), "a/1")} {
		if !hasCode(err, "NoSuchBucket") {
			t.Errorf("got %v, want NoSuchBucket", err)
		}
	}
}

func (m minio) ownCredentials(t *testing.T) {
	t.Setenv("AWS_SECRET_ACCESS_KEY", "that of another account")
	bucket, file := m.Bucket(t), m.CredentialsFile(t)
	if err := m.open(t, model.S3{Bucket: bucket}).Put(t.Context(), "a/0", nil); !hasCode(err, "SignatureDoesNotMatch") {
		t.Fatalf("the environment's credentials gave %v", err)
	}
	storetest.Put(t, m.open(t, model.S3{Bucket: bucket, CredentialsFile: file}), "a/1")

	// This endpoint lets the file's credentials do nothing but assume a role.
	endpoint := m.proxy(t, func(r *http.Request) bool {
		return r.URL.Path != "/" && r.Header.Get("X-Amz-Security-Token") == ""
	})
	s := m.open(t, model.S3{Bucket: bucket, Endpoint: endpoint, CredentialsFile: file,
		RoleARN: "arn:aws:iam::123456789012:role/backups", ExternalID: "orders"})
	storetest.Put(t, s, "a/2")
	storetest.WantKeys(t, s, "a/", "a/1", "a/2")

	for _, options := range []model.S3{{CredentialsFile: file + ".missing"}, {CredentialsFile: file, Profile: "missing"}} {
		options.Bucket, options.Endpoint = bucket, m.Endpoint
		if _, err := New(t.Context(), options); err == nil || !strings.Contains(err.Error(), "missing") {
			t.Errorf("%+v gave %v", options, err)
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, options := range map[string]model.S3{
		`an S3 repository needs a bucket`: {},
		`"strict" is not a mode of Object Lock; use governance or compliance`: {
			Bucket: "b", ObjectLock: lock("strict", time.Hour),
		},
		`a lock needs both a mode and a time to retain, and has "" and 1h0m0s`: {Bucket: "b", ObjectLock: lock("", time.Hour)},
	} {
		if err := check(options); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func lock(mode model.LockMode, retain time.Duration) model.ObjectLock {
	return model.ObjectLock{Mode: mode, Retain: model.Duration(retain)}
}
