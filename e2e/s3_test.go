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

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/miniotest"
)

func TestHangingRepositoryHoldsUpNeitherFailoverNorTheOthers(t *testing.T) {
	long(t)
	t.Parallel()
	s3 := miniotest.Start(t)
	endpoint := func(l *lab.Lab) netip.AddrPort { return netip.AddrPortFrom(l.ClientIP(), lab.AppPort) }
	c := create(t, lab.Options{Backups: true, Edit: func(l *lab.Lab, topology string) string {
		return strings.Replace(topology, fmt.Sprintf("path: %q", l.RepositoryDir("mirror")), fmt.Sprintf(
			`s3: {bucket: %s, endpoint: "http://%s", region: %s, credentials_file: %q, object_lock: {mode: compliance, retain: 1h}}`,
			s3.LockedBucket(t), endpoint(l), s3.Region, s3.CredentialsFile(t)), 1) + noTests
	}})

	// The lab reaches MinIO through a relay that can fall silent.
	var hangs atomic.Bool
	target, err := url.Parse(s3.Endpoint)
	must(t, err)
	relay, mended := httputil.NewSingleHostReverseProxy(target), make(chan struct{})
	c.serve(endpoint(c.Lab), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hangs.Load() {
			select {
			case <-mended:
			case <-t.Context().Done():
			}
		}
		relay.ServeHTTP(w, r)
	}))
	must(t, c.Boot(t.Context()))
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
