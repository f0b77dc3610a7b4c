package adopt

import (
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestOwnersSlotsAreAsSafeAsBefore(t *testing.T) {
	pgtest.Use18(t)
	s := ownedSite(t, "wal_level = logical")
	s.start()
	s.sql("select pg_create_physical_replication_slot('old_db2', true), pg_create_physical_replication_slot('barman', true)")
	s.sql("select pg_create_logical_replication_slot('feed', 'pgoutput', failover => true)")
	s.sql("alter system set synchronized_standby_slots = 'old_db2, Barman'")
	s.adopt()
	s.Settings.Inherited.Replaced = map[string]model.MemberName{"old_db2": "db2"}
	s.reconfigure()
	if got := s.sql("show synchronized_standby_slots"); got != "barman,failoverd_db2" {
		t.Errorf("while the standby is away, consumers wait for %q", got)
	}

	for range 4 {
		s.sql("select pg_logical_emit_message(true, 'fill', ''), pg_switch_wal()")
	}
	const slots = "select string_agg(slot_name, ' ' order by slot_name) from pg_replication_slots"
	s.session(func(session *admin.Session) error { return session.LimitSlots(t.Context(), postgres.SlotLimit) })
	if got := s.sql(slots); got != "barman failoverd_db2 feed old_db2" {
		t.Errorf("within the limit the slots are %q", got)
	}
	s.session(func(session *admin.Session) error { return session.LimitSlots(t.Context(), 2<<20) })
	if got, limit := s.sql(slots), s.sql("show max_slot_wal_keep_size"); got != "barman feed old_db2" || limit != "-1" {
		t.Errorf("past the limit the slots are %q, with a cap of %s", got, limit)
	}

	s.session(func(session *admin.Session) error {
		return session.KeepSlots(t.Context(), []model.MemberName{"db2"})
	})
	standby := s.clone()
	must.Eventually(t, "the standby has a copy of the logical slot", func() bool {
		return standby.sql("select slot_name from pg_replication_slots where synced") == "feed"
	})
}
