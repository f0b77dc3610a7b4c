package rejoin

import (
	"fmt"
	"testing"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestInterruptedPromotionKeepsWhatCameAfterAGapInTheTimelines(t *testing.T) {
	first := pgtest.Start(t, "bgwriter_lru_maxpages = 0", "wal_retrieve_retry_interval = 100ms")
	second, third := first.Standby(), first.Standby()
	first.Stop()
	must.Do(t, postgres.Instance{DataDir: second.DataDir}.ReserveTimeline(1, 3))
	second.Exec("select pg_promote()", "create table seats ()")
	third.Exec(fmt.Sprintf("alter system set primary_conninfo = '%s'", second.DSN("postgres")), "select pg_reload_conf()")
	third.Await("select to_regclass('seats') is not null")
	second.Kill()

	instance := postgres.Instance{BinDir: pgtest.BinDir(t), DataDir: third.DataDir}
	must.Do(t, instance.ReserveTimeline(3, 5))
	third.Kill()
	control, err := instance.Control(t.Context())
	must.Equal(t, "the timeline of the control file, which lags", control.Timeline, 1)
	must.Do(t, err, instance.ForgetTimeline(5))
	third.Start()
	must.Do(t, instance.ReserveTimeline(1, 5))
	third.Exec("select pg_promote()")
	must.Equal(t, "it has the commit", pgtest.Value[bool](third, "select to_regclass('seats') is not null"), true)
	must.Equal(t, "its timeline", pgtest.Value[string](third, "select left(pg_walfile_name(pg_current_wal_lsn()), 8)"), "00000005")
}

func TestStandbyStartsAfterReservationsThatLeadNowhere(t *testing.T) {
	standby := pgtest.Start(t).Standby()
	instance := postgres.Instance{DataDir: standby.DataDir}
	must.Do(t, instance.ReserveTimeline(1, 4))
	standby.Kill()
	must.Do(t, instance.DropReservations())
	standby.Start()
	standby.Await("select exists (select from pg_stat_wal_receiver where status = 'streaming')")
}
