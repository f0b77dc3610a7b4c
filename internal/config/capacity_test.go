package config

import (
	"reflect"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
)

// estate is the example with AWS in two regions, and with more for its service and at the top.
func estate(t *testing.T, ofService, atTop string) string {
	return example(t, "sao-paulo: {jurisdiction: BR}", "sao-paulo: {jurisdiction: BR, aws: {region: sa-east-1}}",
		"fortaleza: {jurisdiction: BR}", "fortaleza: {jurisdiction: BR, aws: {region: us-east-2}}") + "    " + ofService + "\n" + atTop
}

func TestNativeCapacityHasAWorkloadForEachRegion(t *testing.T) {
	got := mustParse(t, estate(t, `capacity:
      - {driver: asg, group: {sao-paulo: web-sp, fortaleza: web-fo}, active: home, at_least: 4, ready: 80%}
      - {driver: kubernetes, statefulset: cache, kubeconfig: kube.yaml, context: {sao-paulo: sp, fortaleza: fo}, active: 3, standby: 0}`, "")).Services["orders"]
	cache := func(context string) model.Workload {
		return model.Workload{StatefulSet: "cache", Kubeconfig: "kube.yaml", Context: context}
	}
	want := []model.Capacity{
		{Driver: model.DriverASG, Active: 4, LikeHome: true, Ready: 80, Timeout: 300e9,
			Workloads: map[model.RegionName]model.Workload{"sao-paulo": {Group: "web-sp"}, "fortaleza": {Group: "web-fo"}}},
		{Driver: model.DriverKubernetes, Active: 3, Ready: 100, LowersHome: true, Timeout: 300e9,
			Workloads: map[model.RegionName]model.Workload{"sao-paulo": cache("sp"), "fortaleza": cache("fo")}},
	}
	if !reflect.DeepEqual(got.Capacity, want) {
		t.Errorf("got %+v", got.Capacity)
	}
	if spec, region, _ := got.FindWorkload("statefulset cache of fo in fortaleza"); spec.Active != 3 || region != "fortaleza" {
		t.Errorf("found %+v in %s", spec, region)
	}
}

func TestQueriesAndTopicsAreRead(t *testing.T) {
	topology := mustParse(t,
		estate(t, `probes: [{prometheus: {sao-paulo: "http://p", fortaleza: "http://p"}, query: {sao-paulo: a, fortaleza: b}, above: 0.5}]`,
			`aws: {profile: dr}
notifications: {pager: {driver: sns, topic_arn: "arn:aws:sns:us-west-2:123456789012:pages"}}`))
	if got := topology.Services["orders"].Probes[0].Prometheus["fortaleza"]; got != (model.Query{
		URL: "http://p", Expression: "b", Threshold: 0.5, Above: true, NoData: model.NoDataDegraded,
	}) {
		t.Errorf("got %+v", got)
	}
	if got := topology.Notifications["pager"].AWS; got != (model.AWS{Region: "us-west-2", Profile: "dr"}) {
		t.Errorf("got %+v", got)
	}
}

func TestEachMistakeInAnAdapterGivesOneError(t *testing.T) {
	const probe = `probes: [{prometheus: {fortaleza: "http://p"}, `
	for _, test := range []struct{ ofService, atTop, want string }{
		{`capacity: [{driver: asg, active: 1}]`, "", `lacks the required key "group"`},
		{`capacity: [{driver: asg, grup: web, active: 1}]`, "", `(did you mean "group"?)`},
		{`capacity: [{driver: asg, group: "web*", active: 1}]`, "", "expected the name of an Auto Scaling group"},
		{`capacity: [{driver: asg, group: {fortaleza: web}, active: 1}]`, "", "group has nothing for sao-paulo"},
		{`capacity: [{driver: asg, group: web, active: hom}]`, "", "expected home, or a whole number"},
		{`capacity: [{driver: asg, group: web, active: 2, at_least: 1}]`, "", "an active that is a number does not use it"},
		{`capacity: [{driver: asg, group: web, active: home, at_least: 1, standby: 2}]`, "", "no more than at_least, which is 1"},
		{`capacity: [{driver: asg, group: web, active: 1, ready: 0.8}]`, "", "a percentage from 1% to 100%"},
		{`capacity: [{driver: ecs, cluster: a, service: b, group: web, active: 1}]`, "", "the ecs driver does not use it"},
		{`capacity: [{driver: command, run: x, active: home}]`, "", "the command driver cannot say what a region runs"},
		{`capacity: [{driver: kubernetes, active: 1}]`, "", `neither "deployment" nor "statefulset"`},
		{`capacity: [{driver: kubernetes, deployment: web, context: a, active: 1}]`, "", "a server that has no kubeconfig does not use it"},
		{`capacity: [{driver: kubernetes, deployment: web, kubeconfig: k, active: 1}]`, "",
			"which is also that of services.orders.capacity[0] in fortaleza"},
		{probe + `query: up}]`, "", `neither "below" nor "above"`},
		{probe + `below: 1}]`, "", `lacks the required key "query"`},
		{probe + `query: up, below: NaN}]`, "", "expected a number"},
		{`probes: [{http: {fortaleza: "http://p"}, query: up}]`, "", "a probe with no prometheus does not use it"},
		{`probes: [{}]`, "", `none of "http", "tcp" and "prometheus"`},
		{"", `notifications: {a: {driver: sns, topic_arn: pages}}`, "expected the ARN of a topic"},
		{"", `notifications: {a: {driver: sns, topic_arn: "arn:aws:sns:us-west-2:123456789012:a", aws: {region: eu-west-1}}}`,
			"expected us-west-2, which is the topic's"},
	} {
		if _, err := Parse("f.yaml", []byte(estate(t, test.ofService, test.atTop))); err == nil || !strings.Contains(err.Error(), test.want) ||
			strings.Contains(err.Error(), "\n") {
			t.Errorf("%s%s: got %v, want %s", test.ofService, test.atTop, err, test.want)
		}
	}
	for text, want := range map[string]string{
		example(t) +
			"    capacity: [{driver: asg, group: web, active: 1}]": "expected regions.fortaleza.aws.region",
		example(t, "s2: {region: fortaleza", "s2: {region: virginia") +
			"    capacity: [{driver: kubernetes, deployment: a, active: 1}]": "fortaleza has no server to call its cluster",
	} {
		if _, err := Parse("f.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
