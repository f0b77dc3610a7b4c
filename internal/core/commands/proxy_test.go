package commands

import (
	"slices"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
)

func TestAgentsAreToldWhenAProxyComesOrGoes(t *testing.T) {
	s := newStory(t, setUp()...)
	proxied := topology()
	proxied.Proxies = map[model.MemberName]model.Proxy{"front": {Listen: []model.Listener{{Service: "orders"}}}}
	for _, step := range []struct {
		topology model.Topology
		want     []model.MemberName
	}{{proxied, []model.MemberName{"front"}}, {topology(), nil}} {
		before, _ := s.Assignment("db1")
		s.do(SetTopology{IfVersion: s.TopologyVersion, Topology: step.topology})
		if after, _ := s.Assignment("db1"); after.Version <= before.Version || !slices.Equal(after.Proxies, step.want) {
			t.Errorf("version %d is followed by %d, with the proxies %v", before.Version, after.Version, after.Proxies)
		}
	}
}
