//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/miniotest"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// bucket says how drctl reaches a repository in S3 with no cluster.
type bucket struct {
	// from is the value of --from and the flags that go with it, and credentials is a file.
	from, credentials string
}

// createWithS3 makes a lab of which one repository is a bucket with Object Lock. The lab reaches MinIO through a relay, which calls before.
func createWithS3(t *testing.T, repository model.RepositoryName, before func()) (cluster, bucket) {
	s3 := miniotest.Start(t)
	name, credentials := s3.LockedBucket(t), s3.CredentialsFile(t)
	endpoint := func(l *lab.Lab) netip.AddrPort { return netip.AddrPortFrom(l.ClientIP(), lab.AppPort) }
	c := create(t, lab.Options{Backups: true, Edit: func(l *lab.Lab, topology string) string {
		return strings.Replace(topology, fmt.Sprintf("path: %q", l.RepositoryDir(repository)), fmt.Sprintf(
			`s3: {bucket: %s, prefix: dr, endpoint: "http://%s", region: %s, credentials_file: %q, object_lock: {mode: compliance, retain: 1h}}`,
			name, endpoint(l), s3.Region, credentials), 1) + noTests
	}})
	target, err := url.Parse(s3.Endpoint)
	must.Do(t, err)
	relay := httputil.NewSingleHostReverseProxy(target)
	c.serve(endpoint(c.Lab), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		before()
		relay.ServeHTTP(w, r)
	}))
	return c, bucket{fmt.Sprintf("s3://%s/dr --endpoint http://%s --s3-region %s", name, endpoint(c.Lab), s3.Region), credentials}
}

func TestS3AloneServesAFailoverAndARebuild(t *testing.T) {
	long(t)
	t.Parallel()
	c, s3 := createWithS3(t, "main", func() {})
	must.Do(t, c.Boot(t.Context()))
	c.drctl("apply", "--yes", "--accept-backup-loss", "-f", c.editedTopology("[main, mirror]", "[main]")).expect(exitDone)
	c.awaitBackups(1)
	c.killHosts(lab.DB2)
	c.sql(lab.DB1, createSeats)
	must.Do(t, c.client.FlushWAL(t.Context(), lab.Service))
	before := c.now(lab.DB1)
	c.sql(lab.DB1, "delete from seats where n > 700")
	must.Do(t, c.client.FlushWAL(t.Context(), lab.Service))
	c.failOverToTheArchive()
	equal(t, "seats after the failover", c.sql(lab.DB2, "select count(*) from seats"), "700")

	c.sql(lab.DB2, "delete from seats where n > 500")
	must.Do(t, c.client.FlushWAL(t.Context(), lab.Service))
	c = c.followRebuildPageFrom(c.loseEverything(), s3.from, "AWS_SHARED_CREDENTIALS_FILE="+s3.credentials)
	equal(t, "seats after the rebuild", c.sql(lab.DB1, "select count(*) from seats"), "500")
	c.awaitBackups(1)
	c.drctl("restore", "orders", "--replace", "--yes", "--to-time", before).expect(exitDone)
	equal(t, "seats from before the loss", c.sql(lab.DB1, "select count(*) from seats"), "1000")
}

func TestHangingRepositoryHoldsUpNeitherFailoverNorTheOthers(t *testing.T) {
	long(t)
	t.Parallel()
	var hangs atomic.Bool
	mended := make(chan struct{})
	c, _ := createWithS3(t, "mirror", func() {
		if hangs.Load() {
			select {
			case <-mended:
			case <-t.Context().Done():
			}
		}
	})
	must.Do(t, c.Boot(t.Context()))
	c.awaitBackups(1)
	c.sql(lab.DB1, createSeats)

	hangs.Store(true)
	c.endSegment(lab.DB1, "delete from seats where n > 900")
	w := c.writeEverywhere()
	w.requireFailover(lab.DB1, lab.DB2, c.killRegion(lab.Home))
	c.awaitSuccess(1)
	w.stop()
	equal(t, "the timeline", c.endSegment(lab.DB2, "delete from seats where n > 800")[:8], "00000002")
	c.awaitArchived("main", "00000002*/*")

	close(mended)
	c.verify(exitDone, "--repository", "mirror", "--to-time", c.now(lab.DB2))
	equal(t, "seats in a copy from S3", c.queryRestored("select count(*) from seats", "--repository", "mirror"), "800")

	if !testing.Short() {
		b, _ := c.dashboard("backups")
		b.see("#window", "mirror restorable Any moment from")
		b.see("#tests", "from mirror", "back to")
		b.fits("s3")
		b.paste("backup verify orders").expect(exitDone)
	}
}
