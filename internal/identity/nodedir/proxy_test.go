package nodedir

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func withProxy(address model.Address) model.Topology {
	topology := example()
	topology.Proxies = map[model.MemberName]model.Proxy{"web": {
		Region: "sao-paulo", Hold: model.Duration(model.DefaultHold), Health: "127.0.0.1:7482",
		Listen: []model.Listener{{Address: address, Service: "orders"}},
	}}
	return topology
}

func TestAProxysDirectoryHasItsSeedAndNoOtherSecretThanItsKey(t *testing.T) {
	topology := withProxy("127.0.0.1:6432")
	out := initialised(t, topology)
	dir := must.Get(Open(filepath.Join(out, "web")))
	want := &model.ProxySeed{Proxy: topology.Proxies["web"], Agents: map[model.ServiceName]map[model.MemberName]model.Address{
		"orders": {"db1": "127.0.1.2:7401", "db2": "127.0.2.2:7401"},
	}}
	if dir.Identity.String() != "proxy:web" || dir.Health != "127.0.0.1:7482" || len(dir.Servers) != 3 || !reflect.DeepEqual(dir.Proxy, want) {
		t.Errorf("got %+v with the seed %+v", dir, dir.Proxy)
	}
	var files []string
	for _, entry := range must.Get(os.ReadDir(dir.Path)) {
		files = append(files, entry.Name())
	}
	if !slices.Equal(files, []string{caFile, certFile, manifestFile, keyFile}) {
		t.Errorf("it holds %v", files)
	}
	before := contents(t, out)
	for _, entry := range must.Get(Init(topology, out, Options{})).Dirs {
		if entry.Change != Unchanged || !maps.Equal(before, contents(t, out)) {
			t.Errorf("a second init changed something; %s is %s", entry.Name, entry.Change)
		}
	}
}

func TestAProxysCertificateNamesWhereItListens(t *testing.T) {
	local := []string{"localhost", "127.0.0.1", "::1"}
	for address, want := range map[model.Address][]string{
		"0.0.0.0:6432": local, "[::]:6432": local, "localhost:6432": local, "127.0.0.9:6432": append([]string{"127.0.0.9"}, local...),
		"10.0.0.9:6432": {"10.0.0.9"}, "web.example.com:6432": {"web.example.com"},
	} {
		dir := must.Get(Open(filepath.Join(initialised(t, withProxy(address)), "web")))
		leaf := must.Get(dir.Credentials.ServerTLS().GetCertificate(nil)).Leaf
		for _, host := range slices.Concat(want, local, []string{"0.0.0.0", "db.dr.example.com"}) {
			if err := leaf.VerifyHostname(host); (err == nil) != slices.Contains(want, host) {
				t.Errorf("listening on %s, asked for %s: %v", address, host, err)
			}
		}
	}
}

func TestAProxysDirectoryOpensAfterExpiryToAskForARenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := initialised(t, withProxy("127.0.0.1:6432"))
		time.Sleep(365 * 24 * time.Hour)
		web, s1 := must.Get(Open(filepath.Join(out, "web"))), must.Get(Open(filepath.Join(out, "s1")))
		must.Fail(t, web.Credentials.Certificate().CheckCurrent(time.Now()), "expired")
		must.Do(t, web.Install(must.Get(must.Get(s1.Signer()).Renew(web.Credentials.Certificate()))))
		must.Do(t, must.Get(Open(web.Path)).Credentials.Certificate().CheckCurrent(time.Now()))
	})
}
