package adopt

import (
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestAReleaseDropsOurDatabaseOnlyIfItHoldsNothingElse(t *testing.T) {
	for made, left := range map[string]string{"select": "0", "create table public.notes ()": "1"} {
		s := ownedSite(t)
		s.start()
		s.sql("create publication everything for all tables")
		s.adopt()
		s.session(func(session *admin.Session) error { return session.Install(t.Context()) })
		_, err := s.Execute(t.Context(), model.OwnDatabase, made, false)
		must.Do(t, err)
		s.stop()
		must.Do(t, s.Uninstall(t.Context(), Release{}))
		s.start()
		if got := s.sql("select count(*) from pg_database where datname = '" + model.OwnDatabase + "'"); got != left {
			t.Errorf("after %q, %s such databases are left", made, got)
		}
		if roles := s.sql("select string_agg(rolname, ' ') from pg_roles where rolname ~ '^failoverd'"); roles != "" {
			t.Errorf("after %q, these roles are left: %s", made, roles)
		}
	}
}
