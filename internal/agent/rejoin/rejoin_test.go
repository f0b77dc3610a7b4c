package rejoin

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
	"github.com/failoverd/failoverd/internal/platform/durable"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestForkIsWhereTheFirstLineageLeavesWhatTheyShare(t *testing.T) {
	first, second := wal.Position{Timeline: 1}, wal.Position{Timeline: 2, LSN: 100}
	for name, test := range map[string]struct {
		own, primary wal.Lineage
		want         wal.Position
	}{
		"an old primary": {wal.Lineage{first}, wal.Lineage{first, second, {Timeline: 5, LSN: 200}}, wal.Position{Timeline: 1, LSN: 100}},
		"a sibling":      {wal.Lineage{first, second}, wal.Lineage{first, {Timeline: 3, LSN: 150}}, wal.Position{Timeline: 1, LSN: 100}},
		"promoted by hand": {wal.Lineage{first, second, {Timeline: 3, LSN: 300}}, wal.Lineage{first, second},
			wal.Position{Timeline: 2, LSN: 300}},
		"the same number":      {wal.Lineage{first, {Timeline: 2, LSN: 90}}, wal.Lineage{first, second}, wal.Position{Timeline: 1, LSN: 90}},
		"the same history":     {wal.Lineage{first, second}, wal.Lineage{first, second}, wal.Position{}},
		"a fork not yet known": {wal.Lineage{first}, wal.Lineage{first, {Timeline: 2}}, wal.Position{}},
	} {
		fork, found := findFork(test.own, test.primary)
		must.Equal(t, name, fork, test.want)
		must.Equal(t, name, found, test.want.Timeline != 0)
	}
}

func TestNodeWithNothingPastTheForkFollowsAsItIs(t *testing.T) {
	p := newPair(t)
	p.old.Stop()
	p.promote()
	outcome, report := p.settle()
	must.Equal(t, "follows, touched, transactions", fmt.Sprint(outcome.Follows, p.Touched(), report.Transactions), "true false 0")
	p.follow()
}

func TestStandbyThatReplayedPastTheForkIsRewound(t *testing.T) {
	p := newPair(t)
	ahead := p.old.Standby()
	p.fork()
	p.old.Exec("create table seats as select 1 as id")
	ahead.Await("select to_regclass('seats') is not null")
	p.old.Kill()
	ahead.Kill()
	p.old, p.Instance.DataDir = ahead, ahead.DataDir
	outcome, report := p.settle()
	must.Equal(t, "follows, transactions, rows", fmt.Sprint(outcome.Follows, report.Transactions, report.Rows), "true 1 1")
	must.Do(t, os.WriteFile(p.Instance.Path("postgresql.auto.conf"), nil, 0o600))
	p.follow()
}

func TestRewindWaitsForThePrimaryAndItsFirstCheckpoint(t *testing.T) {
	p := newPair(t)
	checkpointer, err := os.FindProcess(pgtest.Value[int](p.next, "select pid from pg_stat_activity where backend_type = 'checkpointer'"))
	must.Do(t, err, checkpointer.Signal(syscall.SIGSTOP))
	defer func() { _ = checkpointer.Signal(syscall.SIGCONT) }()
	p.fork()
	p.old.Exec("create table seats ()")
	p.old.Kill()

	primary := p.Primary
	p.Primary += " port=1"
	outcome, _ := p.settle()
	must.Equal(t, "it waits for the primary", strings.Contains(outcome.Waiting, "cannot reach"), true)
	p.Primary = primary
	outcome, report := p.settle()
	must.Equal(t, "it waits for the checkpoint", strings.Contains(outcome.Waiting, "first checkpoint"), true)
	must.Equal(t, "touched, transactions", fmt.Sprint(p.Touched(), report.Transactions), "false 1")

	must.Do(t, checkpointer.Signal(syscall.SIGCONT))
	p.next.Await("select timeline_id = 2 from pg_control_checkpoint()")
	outcome, _ = p.settle()
	must.Equal(t, "follows", outcome.Follows, true)
	p.follow()
	must.Equal(t, "the lost table is gone", pgtest.Value[bool](p.old, "select to_regclass('seats') is null"), true)
}

func TestRewoundNodeBringsItsOwnLogFromBeforeTheFork(t *testing.T) {
	p := newPair(t)
	for range 3 {
		p.old.SwitchWAL()
	}
	p.fork()
	p.old.Exec("create table seats ()")
	p.old.Kill()
	p.next.Exec("alter system set wal_keep_size = 0", "select pg_reload_conf()")
	const before = "select count(*) from pg_ls_waldir() where length(name) = 24 and substr(name, " +
		"9) < substr(pg_walfile_name(pg_current_wal_lsn()), 9)"
	// The checkpointer reads the setting in its own time.
	for tries := 0; tries < 100 && pgtest.Value[int](p.next, before) > 0; tries++ {
		p.next.Exec("checkpoint")
	}
	must.Equal(t, "segments that the primary has from before the fork's", pgtest.Value[int](p.next, before), 0)
	outcome, _ := p.settle()
	must.Equal(t, "follows", outcome.Follows, true)
	p.follow()

	// As a standby it is stranded only once the primary has recycled what comes next.
	p.old.Stop()
	must.Do(t, p.Done())
	for _, want := range []bool{false, true} {
		need, err := p.Need(t.Context(), 0)
		must.Do(t, err)
		must.Equal(t, "the log is gone", need.Gone, want)
		recycle(p.next)
	}
	for kept := range maxKept {
		must.Do(t, p.MayAbandon(), os.Mkdir(p.Instance.KeptDir(time.Unix(int64(kept), 0)), 0o700))
	}
	must.Equal(t, "it stops at too many kept directories", strings.Contains(fmt.Sprint(p.MayAbandon()), "already keeps 3"), true)
}

func TestRewindThatCannotBeTrustedEndsInAClone(t *testing.T) {
	for name, interrupt := range map[string]func(*pair){
		"a crash as it begins": func(p *pair) {
			p.Reached = func(step string) {
				if step == string(rewinding) {
					runtime.Goexit()
				}
			}
			var crashing sync.WaitGroup
			crashing.Go(func() { p.settle() })
			crashing.Wait()
			p.Hold = "the service is paused"
			outcome, _ := p.settle()
			must.Equal(p.t, "waiting, touched", fmt.Sprint(outcome.Waiting, p.Touched()), "the service is pausedtrue")
			p.Hold = ""
		},
		"its last shared checkpoint is recycled": func(p *pair) {
			_, err := p.Step(p.t.Context())
			segments, _ := xlog.Segments(p.Instance.WALFile(""))
			must.Do(p.t, err)
			for _, name := range segments[:slices.Index(segments, wal.Lineage{{Timeline: 1}}.Segment(p.Lineage[1].LSN, 1<<20))] {
				must.Do(p.t, os.Remove(p.Instance.WALFile(name)))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			p.old.SwitchWAL()
			p.fork()
			p.old.Exec("create table seats ()", "alter system set work_mem = '5MB'")
			p.old.Stop()
			interrupt(p)
			outcome, report := p.settle()
			must.Equal(t, "empty, transactions, kept", fmt.Sprint(outcome.Empty, report.Transactions, p.Instance.KeptDirs()),
				fmt.Sprint(true, 1, []string{report.Kept}))
			pgtest.Run(t, "pg_basebackup", "-d", p.Primary, "-D", p.old.DataDir, "-c", "fast", "--no-sync")
			p.follow()
			must.Equal(t, "its own setting", pgtest.Value[string](p.old, "show work_mem"), "5MB")
		})
	}
}

func TestStandbyWhoseControlFileLagsATimelineHasItsLossSaved(t *testing.T) {
	p := newPair(t, "bgwriter_lru_maxpages = 0", "wal_retrieve_retry_interval = 100ms")
	ahead := p.old.Standby()
	p.old.Stop()
	p.promote()
	ahead.Exec(fmt.Sprintf("alter system set primary_conninfo = '%s'", p.next.DSN("postgres")), "select pg_reload_conf()")
	second := p.next
	p.next = second.Standby()
	p.next.Exec("select pg_promote()")
	second.Exec("create table seats as select 1 as id")
	ahead.Await("select to_regclass('seats') is not null")
	ahead.Kill()

	var err error
	p.Instance.DataDir, p.Primary = ahead.DataDir, p.next.DSN("postgres")+" user="+model.ReplicatorRole
	p.Lineage, err = postgres.Instance{DataDir: p.next.DataDir}.Lineage(3)
	must.Do(t, err)
	_, report := p.settle()
	must.Equal(t, "the fork's timeline, transactions, rows", fmt.Sprint(report.Fork.Timeline, report.Transactions, report.Rows), "2 1 1")
}

func TestEarlierLossAtTheSameForkDoesNotStandInForALaterOne(t *testing.T) {
	p := newPair(t)
	p.fork()
	p.old.Exec("create table seats as select 1 as id")
	p.old.Kill()
	fork := wal.Position{Timeline: 1, LSN: p.Lineage[1].LSN}
	earlier := api.Loss{LossSummary: model.LossSummary{Fork: fork}, End: wal.Position{Timeline: 7, LSN: fork.LSN + 8}}
	must.Do(t, os.MkdirAll(p.Losses.Dir(fork), 0o700), durable.Save(filepath.Join(p.Losses.Dir(fork), "report.json"), 1, earlier))
	_, report := p.settle()
	must.Equal(t, "transactions, rows", fmt.Sprint(report.Transactions, report.Rows), "1 1")
	kept, _ := filepath.Glob(p.Losses.Dir(fork) + ".kept-*/report.json")
	must.Equal(t, "earlier reports that are kept", len(kept), 1)
}
