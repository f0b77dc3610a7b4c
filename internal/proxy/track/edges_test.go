package track_test

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/proxy/track"
	"github.com/failoverd/failoverd/internal/proxy/wire"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestWhateverMayWriteOutsideATransactionIsAtStake(t *testing.T) {
	for _, sql := range []string{"select pay(1)", "execute ins(1)", "select 1 into t", "explain analyze delete from t", "copy t from '/f'",
		"with s as (select 1) merge into t using s on true when matched then do nothing", "reassign owned by a to b"} {
		t.Run(sql, func(t *testing.T) {
			converse(t, func(c *talk) {
				c.sends("Q", query(sql))
				must.Equal(c, "the fate", c.Loss().Fate, track.Unknowable)
			})
		})
	}
}

func TestAChainedTransactionDoesNotKeepTheIDOfADoubtedOne(t *testing.T) {
	converse(t, func(c *talk) {
		c.begin()
		c.write(700)
		c.sends("Q", query("commit and chain"))
		c.hears("08007 Z", waitEnded(wire.Cancelled), done("COMMIT"), ready('T'))
		c.Send(wire.Encode(query("delete from t")), true)
		c.hears("C Z", done("DELETE 1"), ready('T'))
		c.Send(wire.Encode(query("commit")), true)
		must.Equal(c, "asks about the earlier transaction", c.Loss().XID == 700, false)
	})
}

func TestAFailedProbeDoesNotFailAWriteThatCommits(t *testing.T) {
	converse(t, func(c *talk) {
		c.failProbe(wire.Cancelled)
		c.sends("Q", query("rollback; insert into t values (2)"))
		c.hears("C C Z", done("ROLLBACK"), done("INSERT 0 1"), ready('I'))
	})
}

func TestACancelledWaitInAnOpenRequestEndsTheSession(t *testing.T) {
	converse(t, func(c *talk) {
		c.begin()
		c.write(700)
		c.sends("P B D E H", append(extended("commit")[:4], &pgproto3.Flush{})...)
		c.endsWith(wire.OutcomeUnknown, waitEnded(wire.Cancelled))
	})
}

func TestACommitPreparedAfterManyStatementsIsAtStake(t *testing.T) {
	converse(t, func(c *talk) {
		for i := range 4096 {
			c.sends("P S Q", &pgproto3.Parse{Name: fmt.Sprint("s", i), Query: "delete from t"}, &pgproto3.Sync{}, query(fmt.Sprint("deallocate s", i)))
			c.hears("Z Z", ready('I'), ready('I'))
		}
		c.begin()
		c.write(700)
		for _, m := range (messages{&pgproto3.Parse{Name: "c", Query: "commit"}, &pgproto3.Bind{PreparedStatement: "c"}, &pgproto3.Execute{}, &pgproto3.Sync{}}) {
			c.Send(wire.Encode(m), true)
		}
		must.Equal(c, "nothing at stake", c.Loss().Fate == track.NothingAtStake, false)
	})
}

func TestAQueryThatPostgreSQLSkipsIsNotAwaited(t *testing.T) {
	converse(t, func(c *talk) {
		c.sends("P H", &pgproto3.Parse{Query: "nonsense"}, &pgproto3.Flush{})
		c.hears("42601", failure("42601"))
		c.sends("Q S", query("select 1"), &pgproto3.Sync{})
		c.hears("Z", ready('I'))
		must.Equal(c, "busy", c.Busy(), false)
	})
}

func TestAnExecuteIsThatOfItsOwnPortal(t *testing.T) {
	converse(t, func(c *talk) {
		c.sends("P B P B E S", &pgproto3.Parse{Name: "w", Query: "delete from t"}, &pgproto3.Bind{DestinationPortal: "w", PreparedStatement: "w"},
			&pgproto3.Parse{Query: "select 1"}, &pgproto3.Bind{}, &pgproto3.Execute{Portal: "w"}, &pgproto3.Sync{})
		must.Equal(c, "the fate", c.Loss().Fate, track.Unknowable)
	})
}

func TestACancelledWaitIsNoSuccessOnceTrackIsLost(t *testing.T) {
	converse(t, func(c *talk) {
		c.LoseTrack()
		c.endsWith(wire.OutcomeUnknown, waitEnded(wire.Cancelled))
	})
}

func TestACancelOnItsWayMarksACommitThatIsSentMeanwhile(t *testing.T) {
	converse(t, func(c *talk) {
		c.begin()
		c.write(700)
		arrived := c.Cancel()
		c.sends("Q", query("commit"))
		arrived()
		must.Equal(c, "its success is checked", c.MayHideCancel('C'), true)
		must.Get(c.Doubt())
		c.hears("Z", waitEnded(wire.Cancelled), done("COMMIT"), ready('I'))
	})
}
