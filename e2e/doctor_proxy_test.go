//go:build e2e

package e2e

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/lab"
)

func TestStatusDoctorAndTheBundleKnowARunningProxy(t *testing.T) {
	long(t)
	c := startWithProxy(t, lab.Options{})
	session := c.viaProxy("create temp table scratch ()")
	c.await("the status to count the session", func(context.Context) error {
		said := strings.Join(strings.Fields(c.drctl("status").stdout), " ")
		return lab.Unless(strings.Contains(said, "1 1 0 "+c.ProxyAddress(lab.ProxyPort).String()), said)
	})
	c.drctl("sessions", string(lab.Service), "--examine").
		expect(exitDone, session.Conn().LocalAddr().String(), "ends it: it has temporary tables")

	dir := c.NodeDir(lab.Web.Name)
	found := []string{
		"whose daemon is running", "(listen) is in use, as it should be", "s1 at", "db2 answers this proxy", "PostgreSQL of db1",
	}
	c.drctl("doctor", "--dir", dir).expect(exitDone, found...)
	c.drctl("doctor", "--dir", dir, "-f", c.TopologyFile()).expect(exitDone, append(found, "the directory matches the file")...)

	bundle := filepath.Join(c.ScratchDir(), "web.tar.gz")
	c.drctl("support-bundle", "--dir", dir, "--out", bundle).expect(exitDone)
	c.runOutside("tar", "-tzf", bundle).expect(exitDone, "doctor.json", "routes/db1.json", "logs/web.log")
	text := c.runOutside("tar", "-xzOf", bundle).stdout
	if !strings.Contains(text, `"primary": "db1"`) || strings.Contains(text, appPassword) {
		t.Errorf("the bundle holds:\n%s", text)
	}
}
