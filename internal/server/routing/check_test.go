package routing

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/dnsctl/authoritative"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/testkit/dnstest"
)

func database(address string, ttl time.Duration) []dnsctl.Record {
	return []dnsctl.Record{{Name: "db.example.com", TTL: ttl, Targets: []string{address}}}
}

// answering stands in for a name server or a resolver.
func answering(t *testing.T, records []dnsctl.Record) model.Address {
	server, err := authoritative.Listen("127.0.0.1:0")
	if err == nil {
		err = server.Apply(t.Context(), dnsctl.Change{Service: "orders", Records: records})
	}
	if err != nil {
		t.Fatal(err)
	}
	server.SetZones([]string{"example.com"}, nil)
	server.SetTrusted("orders", true)
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(t.Context()) }()
	t.Cleanup(func() { <-ended })
	return model.Address(server.Addr())
}

func TestVerifyDoesWithoutWhatIsLostButNotWithWhatIsWrong(t *testing.T) {
	wanted := database("192.0.2.2", 5*time.Second)
	right, old := answering(t, wanted), answering(t, database("192.0.2.1", 5*time.Second))
	lasting, lost := answering(t, database("192.0.2.1", time.Hour)), model.Address(dnstest.Loopback(t).Address.String())
	type sources = []model.Address
	for _, test := range []struct {
		servers, resolvers sources
		strict, passes     bool
		says               string
	}{
		{sources{right}, sources{right}, true, true, "DNS is right at " + string(right) + ", the resolver"},
		{sources{right, old}, nil, false, false, "is 192.0.2.1, not 192.0.2.2"},
		{sources{right}, sources{old}, false, false, "the resolver " + string(old) + " says"},
		{sources{right, lost}, sources{lost}, false, true, "the resolver " + string(lost) + " does not answer"},
		{sources{lost}, nil, false, false, "asking " + string(lost)},
		{sources{right}, sources{lost}, true, false, "asking the resolver"},
		{sources{right}, sources{lasting}, false, true, "keeps the old db.example.com for another 1h"},
	} {
		view := policy.View{Name: "orders", Cluster: &state.State{Topology: model.Topology{Zones: map[model.DomainName]model.Zone{
			"example.com": {Provider: model.ProviderCommand, NameServers: test.servers, Resolvers: test.resolvers},
		}}}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		said, err := CheckAnswers(ctx, view, wanted, test.strict)
		if cancel(); err != nil {
			said = err.Error()
		}
		if (err == nil) != test.passes || !strings.Contains(said, test.says) {
			t.Errorf("%+v: got %q", test, said)
		}
	}
}
