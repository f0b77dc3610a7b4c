//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestAProxyRenewsAnExpiredCertificateWhileTheTopologyHasIt(t *testing.T) {
	long(t)
	t.Parallel()
	c := create(t, lab.Options{Proxy: true})
	c.drctl("init", "-f", c.TopologyFile(), "--out", filepath.Dir(c.NodeDir("admin")), "--certificate-lifetime", "10s").
		expect(exitDone, "web")
	must.Do(t, c.Boot(t.Context()))

	must.Do(t, c.Kill(lab.Parts(lab.Web)...))
	equal(t, "the proxy has ended", c.Ended(lab.Web), true)
	c.awaitExpiry(c.certificate(lab.Web))
	must.Do(t, c.Start(lab.Web))
	c.awaitRenewed(lab.Web)
	must.Do(t, c.AwaitProxy(t.Context()))

	c.applyEdited(regexp.MustCompile(`(?m)^proxies:.*\n( .*\n)*`).FindString(string(must.Get(os.ReadFile(c.TopologyFile())))), "")
	c.awaitLog(lab.Web, "the topology has no proxy web")
}
