// Package readiness says whether a service's failover would work now, and how long
// it would take. It is pure: the leader gathers the facts.
package readiness

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/runbooks"
)

// Facts are what the state and the reports do not say.
type Facts struct {
	Members map[model.MemberName]Member
	// Checker is the server that ran the user's checks.
	Checker model.MemberName
	// NameServers and Resolvers say what is wrong with their answers.
	NameServers, Resolvers error
	// Needed are the services that this one depends on, or that its runbooks move.
	Needed []policy.View
	// Proxies are those of the service.
	Proxies []summary.ProxyStatus
}

// Member is what one server or node said, or why it did not.
type Member struct {
	summary.Facts
	Err error
	// Skew is the least by which its clock is ahead of the leader's.
	Skew time.Duration
}

// CertificateReader reads certificates in DER. It is passed in since the package that can do so reaches the network.
type CertificateReader func(encoded [][]byte) []model.Certificate

// subject is a service under assessment.
type subject struct {
	policy.View
	Facts
	target  policy.Target
	refusal *model.Refusal
	status  summary.ServiceStatus

	readCertificates CertificateReader
}

// stopped reports whether a state is that of a service which needs a failover now, or will.
func stopped(now model.ServiceState) bool { return now == model.Down || now == model.Blocked }

// Target is where the service would go if its region were lost. Once it has stopped, it is where a person could send it.
func Target(view policy.View) (policy.Target, *model.Refusal) {
	switch now, _, refusal := monitor.Summary(view); {
	case !stopped(now):
		return view.FailoverTarget()
	case refusal != nil && refusal.Rule == model.RuleFencers:
		return policy.Target{}, refusal
	}
	return view.Plan(state.Intent{})
}

// A check gives no finding if it has nothing to look at, and a zero one is left out.
var checks = []struct {
	name string
	find func(subject) summary.Finding
}{
	{"target", subject.checkTarget},
	{"automation", subject.checkAutomation},
	{"replay", subject.checkReplay},
	{"versions", subject.checkVersions},
	{"extensions", subject.checkExtensions},
	{"settings", subject.checkSettings},
	{"slots", subject.checkSlots},
	{"tls", subject.checkTLS},
	{"hba", subject.checkHBA},
	{"collations", subject.checkCollations},
	{"files", subject.checkFiles},
	{"time-zones", subject.checkTimeZones},
	{"unlogged", subject.checkUnlogged},
	{"durability", subject.checkDurability},
	{"disk", subject.checkDisk},
	{"fencers", subject.checkFencers},
	{"quorum", subject.checkQuorum},
	{"capacity", subject.checkCapacity},
	{"dns", subject.checkDNS},
	{"ttl", subject.checkTTL},
	{"proxies", subject.checkProxies},
	{"access", func(s subject) summary.Finding { return Access(s.View, s.target.Placement, s.Facts) }},
	{"independence", subject.checkIndependence},
	{"certificates", subject.checkCertificates},
	{"clocks", subject.checkClocks},
	{"copies", subject.checkCopies},
	{"drill", subject.checkDrill},
	{"runbook", subject.checkRunbook},
	{"restore-test", subject.checkRestoreTest},
	{"notifications", subject.checkNotifications},
}

// Assess puts a service to every check.
func Assess(view policy.View, facts Facts, read CertificateReader) summary.Readiness {
	s := subject{View: view, Facts: facts, readCertificates: read, status: monitor.Status(view)}
	s.target, s.refusal = Target(view)
	result := summary.Readiness{
		Service: view.Name, From: view.Here(), To: s.target.Placement, Parts: s.predict(), Objective: view.Spec.Objectives.RTO,
		State: s.status.State, Reason: s.status.Reason, Refusal: s.status.Refusal,
	}
	add := func(name string, finding summary.Finding) {
		if finding.Check = name; finding.Level != "" {
			result.Findings = append(result.Findings, finding)
		}
	}
	for _, check := range checks {
		add(check.name, check.find(s))
	}
	for _, check := range view.Spec.Readiness.Checks {
		add("check:"+string(check.ID), s.ownCheck(check))
	}
	for _, part := range result.Parts {
		result.Predicted += part.Length
	}
	if result.Predicted > result.Objective {
		add("rto", failure("shorten the longest part, or raise objectives.rto", "the predicted RTO of %s is above the objective of %s",
			short(result.Predicted.Std()), result.Objective))
	}
	for i, finding := range result.Findings {
		// Only the safety rules hold up a failover that is needed now, so nothing else may advise against it.
		if stopped(result.State) && finding.Level == summary.LevelFailure && finding.Check != "target" {
			result.Findings[i].Level = summary.LevelWarning
		}
	}
	result.Ready = len(result.Checks(summary.LevelFailure)) == 0
	return result
}

// Summary names the checks that fail, and says all in a sentence.
func Summary(result summary.Readiness) (failing []string, text string) {
	var messages []string
	for _, finding := range result.Findings {
		if finding.Level == summary.LevelFailure {
			failing, messages = append(failing, finding.Check), append(messages, finding.Message)
		}
	}
	if len(failing) > 0 {
		return failing, fmt.Sprintf("%s is not ready to fail over: %.1000s; see: drctl readiness %[1]s",
			result.Service, strings.Join(messages, "; "))
	}
	return nil, fmt.Sprintf("%s is ready to fail over, in an estimated %s", result.Service, short(result.Predicted.Std()))
}

func ok(format string, args ...any) summary.Finding {
	return summary.Finding{Level: summary.LevelOK, Message: fmt.Sprintf(format, args...)}
}

func warning(fix, format string, args ...any) summary.Finding {
	return summary.Finding{Level: summary.LevelWarning, Message: fmt.Sprintf(format, args...), Fix: fix}
}

func failure(fix, format string, args ...any) summary.Finding {
	return summary.Finding{Level: summary.LevelFailure, Message: fmt.Sprintf(format, args...), Fix: fix}
}

// short writes a length of time as people say it.
func short(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return fmt.Sprintf("%d days", d/(24*time.Hour))
	case d >= time.Minute:
		return d.Round(time.Second).String()
	}
	return d.Round(100 * time.Millisecond).String()
}

// answering lists, in order of name, the members that gave their facts.
func (s subject) answering() []model.MemberName {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Members)), func(name model.MemberName) bool { return s.Members[name].Err != nil })
}

func (s subject) ownCheck(check runbooks.Step) summary.Finding {
	switch said, ran := s.Members[s.Checker].Checks[string(check.ID)]; {
	case !ran:
		return warning("mend the findings above", "it was not run, for want of a target or a server to run it on")
	case said != "":
		return failure(fmt.Sprintf("mend what it looks at, or change it in services.%s.readiness.checks", s.Name), "%s", said)
	}
	return ok("it passes on %s", s.Checker)
}
