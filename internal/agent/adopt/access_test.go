package adopt

import (
	"os"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

const (
	keepOut   = "host all guest all reject"
	letIn     = "host all all all trust"
	mistyped  = "host all guest all rejetc"
	twoLogins = "create role app login; create role guest login"
)

var onlyApp = map[string]bool{"user=app": true, "user=guest": false, "user=failoverd_agent": false}

func (s *site) expectTrouble(want string) {
	s.t.Helper()
	if got := strings.Join(s.AccessTrouble(), "; "); !strings.Contains(got, want) || (got == "") != (want == "") {
		s.t.Errorf("the trouble is %q, want %q", got, want)
	}
}

func TestLastGoodAccessRulesStayInForce(t *testing.T) {
	s := ownedSite(t)
	s.allow(keepOut, letIn)
	s.start()
	s.sql(twoLogins)
	s.allow(mistyped, letIn)
	if got := s.Survey(t.Context()).Obstacles; len(got) != 1 || !strings.Contains(got[0], s.path("hba")+" line 2") {
		t.Errorf("the obstacles to an adoption are %q", got)
	}
	s.allow(keepOut, letIn)
	s.adopt()

	for trouble, mistake := range map[string]func(){
		s.path("hba") + ` line 3: invalid authentication method "rejetc"`: func() { s.allow("# no guests", mistyped, letIn) },
		s.path("hba") + " line 2: open " + s.path("guests"):               func() { s.allow("host all @guests all reject", letIn) },
		s.path("hba") + ": no such file":                                  func() { must.Do(t, os.Remove(s.path("hba"))) },
		s.path("hba") + ": permission denied":                             func() { must.Do(t, os.Chmod(s.path("hba"), 0)) },
		"line 2 of hba in the topology": func() {
			s.allow(letIn)
			s.Settings.HBA = []string{"local all x reject", mistyped}
		},
		"pg_ident.conf line 2: invalid regular expression": func() { s.put("data/pg_ident.conf", "a b c", "a /( c") },
	} {
		mistake()
		s.reconfigure()
		s.expect("with "+trouble, onlyApp)
		s.expectTrouble(trouble)
		must.Do(t, os.RemoveAll(s.path("hba")))
		s.allow(keepOut, letIn)
		s.put("data/pg_ident.conf")
		s.Settings.HBA = nil
	}

	s.allow(mistyped, letIn)
	s.Settings.Nodes = append(s.Settings.Nodes, "db3")
	s.reconfigure()
	if text, _ := os.ReadFile(s.path("data/failoverd_hba.conf")); !strings.Contains(string(text)+s.sql("table pg_ident_file_mappings"),
		"db3") {
		t.Error("a new member is not let in")
	}
	s.stop()
	s.start()
	s.expect("after a restart", onlyApp)
	s.clone().expect("on a clone", onlyApp)

	s.stop()
	must.Do(t, os.Remove(s.path("data/failoverd_hba.conf")))
	_, err := s.Configure(s.Settings)
	must.Do(t, err)
	s.start()
	s.expect("with no good rules", map[string]bool{"user=app": false, "user=guest": false})

	s.allow(letIn)
	s.reconfigure()
	s.expect("once mended", map[string]bool{"user=guest": true})
	s.expectTrouble("")
}

func TestMistakeInAnIncludedFileIsNamedAndOpensNothing(t *testing.T) {
	pgtest.Use18(t)
	s := ownedSite(t)
	s.put("rules/guests", "guest")
	s.put("rules/1.conf", "host all @guests all reject")
	s.allow("include_dir rules", letIn)
	s.start()
	s.sql(twoLogins)
	s.adopt()
	s.expect("at first", onlyApp)

	s.put("rules/1.conf", "", "", mistyped)
	must.Do(t, os.Remove(s.path("rules/guests")))
	s.reconfigure()
	s.expectTrouble(s.path("rules/1.conf") + " line 3")
	s.stop()
	s.start()
	s.expect("after a restart", onlyApp)
}

func TestTopologysHBAIsCheckedOnANodeWithNoData(t *testing.T) {
	authority, err := pki.NewAuthority("test")
	must.Do(t, err)
	s := emptySite(t, "db1", authority)
	must.Do(t, s.CheckHBA(t.Context(), []string{"hostssl all all all cert", keepOut}))
	if err := s.CheckHBA(t.Context(), []string{keepOut, "host all all 10.0.0.0/88 reject"}); err == nil ||
		!strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v", err)
	}
}
