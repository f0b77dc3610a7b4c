package commands

import (
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

func credential(name model.MemberName, key model.KeyID, day int, renewal bool) RecordCredential {
	return RecordCredential{model.Credential{
		Name: name, Role: model.RoleOperator, Key: key, Expires: time.Date(2030, 1, day, 0, 0, 0, 0, time.UTC),
	}, renewal}
}

func TestOnlyTheLatestKeyOfANameCounts(t *testing.T) {
	s := newStory(t)
	admits := func(name model.MemberName, key model.KeyID, want bool) {
		t.Helper()
		if err := s.Credentials.Check(model.Identity{Role: model.RoleOperator, Name: name}, key); (err == nil) != want {
			t.Errorf("%s with key %s: got %v", name, key, err)
		}
	}
	admits("operator", "made by init", true)
	admits("viewer", "made by init", false)
	admits("ops", "a", false)
	s.refuses(RevokeCredential{"ops"}, "no credentials named")
	s.refuses(credential("operator", "a", 1, false), "has credentials already")

	s.do(credential("ops", "a", 1, false), credential("ops", "a", 2, true))
	admits("ops", "a", true)
	s.do(RevokeCredential{"ops"}, RevokeCredential{"operator"})
	admits("ops", "a", false)
	admits("operator", "made by init", false)
	s.refuses(credential("ops", "a", 2, false), "were revoked")
	s.refuses(credential("operator", "made by init", 1, true), "were revoked")

	s.do(credential("ops", "b", 1, false), credential("operator", "c", 1, false))
	admits("ops", "b", true)
	admits("ops", "a", false)
	admits("operator", "made by init", false)
	s.refuses(credential("ops", "a", 3, true), "others have taken their place")
}

func TestExpiryIsAnnouncedOnceAndInTime(t *testing.T) {
	s := newStory(t, credential("ops", "a", 31, false), credential("gone", "b", 31, false), RevokeCredential{"gone"})
	now := time.Date(2029, 12, 31, 0, 0, 0, 0, time.UTC)
	if alerts := s.Credentials.Expiring(now.AddDate(2, 0, 0), now); len(alerts) != 0 {
		t.Errorf("got %v", alerts)
	}
	alerts := s.Credentials.Expiring(now.AddDate(1, 0, 0), now.AddDate(0, 0, 2))
	before := len(s.Events)
	s.do(CertificateAlerts{alerts}, CertificateAlerts{alerts}, CertificateAlerts{})
	var kinds []string
	for _, event := range s.Events[before:] {
		kinds = append(kinds, event.Kind)
	}
	if got := strings.Join(kinds, " "); got != "alert alert alert-ended alert-ended" || alerts[1].Key != "credentials of ops" {
		t.Errorf("got %s for %v", got, alerts)
	}
}
