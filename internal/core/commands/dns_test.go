package commands

import (
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

func TestPublicationsTellOfTroubleOnceAndOfOldAnswers(t *testing.T) {
	const zone = "example.com"
	with := topology()
	with.Zones = map[model.DomainName]model.Zone{zone: {Provider: model.ProviderRoute53}}
	with.Services["web"] = model.Service{
		Home: "a", Records: []model.DNSRecord{{Name: "www." + zone,
			Targets: map[model.RegionName]model.Host{"a": "192.0.2.1", "b": "192.0.2.2"}}},
	}
	s := newStory(t, SetTopology{Topology: with})
	publish := func(region model.RegionName, trouble string, repaired ...string) Publish {
		return Publish{"web", zone, state.Publication{Reached: state.DNSTarget{Region: region}, Trouble: trouble}, repaired}
	}
	s.do(publish("a", ""), Activate{"web", 1, "b"})
	before := len(s.Events)
	s.do(publish("a", "503"), publish("a", "504"))
	if s.StaleZone("web") != zone || len(s.DNSTroubles("web")) != 1 {
		t.Errorf("while the provider is down: got %q and %q", s.StaleZone("web"), s.DNSTroubles("web"))
	}
	s.do(publish("b", "", "www was missing"))
	var kinds []string
	for _, event := range s.Events[before:] {
		kinds = append(kinds, event.Kind)
	}
	if got := strings.Join(kinds, " "); got != "alert dns-repaired dns alert-ended" || s.StaleZone("web") != "" {
		t.Errorf("got the events %s, and %q misdirects", got, s.StaleZone("web"))
	}
}

func TestAimFollowsAManagedPrimary(t *testing.T) {
	service := state.Service{ActiveRegion: "a", Managed: state.Managed{Primary: state.Instance{Region: "b", ID: "two"}}}
	if got := service.DNSTarget(); got != (state.DNSTarget{Primary: "b", Region: "a"}) {
		t.Errorf("got %+v", got)
	}
}
