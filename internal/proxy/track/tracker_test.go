package track_test

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/proxy/track"
	"github.com/failoverd/failoverd/internal/proxy/wire"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestTheIDIsAskedForOnceAndTheClientSeesNothingOfIt(t *testing.T) {
	converse(t, func(c *talk) {
		c.begin()
		c.write(700)
		c.sends("Q", query("delete from t"))
		c.hears("C Z", done("DELETE 1"), ready('T'))
		c.sends("Q", query("commit"))
		c.hears("C Z", done("COMMIT"), ready('I'))
		must.Equal(c, "idle", c.Idle(), true)
		c.begin()
		c.write(701)
	})
}

func TestNoProbeTakesASnapshotBeforeTheClientDoes(t *testing.T) {
	converse(t, func(c *talk) {
		c.sends("Q Q Q", query("begin"), query("set transaction isolation level serializable"), query("lock t"))
	})
}

func TestABackendThatMayNotBeProbedIsNot(t *testing.T) {
	converse(t, func(c *talk) {
		c.Start(0, "on")
		c.sends("Q Q Q", query("begin"), query("insert into t values (1)"), query("commit"))
	})
}

func TestAnOldPositionIsAskedForAgainBesideTheCommit(t *testing.T) {
	converse(t, func(c *talk) {
		c.begin()
		c.write(700)
		time.Sleep(time.Minute)
		c.sends("lsn? Q", query("commit"))
		c.hears("", value(2*startedAt), ready('T'))
		must.Equal(c, "the position", c.Loss().Flushed, 2*startedAt)
	})
}

func TestQueriesAreProbedOnceOneHasWritten(t *testing.T) {
	converse(t, func(c *talk) {
		c.begin()
		c.sends("Q", query("select pay()"))
		c.hears("C Z", done("SELECT 1"), ready('T'))
		c.sends("xid? Q", query("commit"))
		c.hears("C Z", value(700), ready('T'), done("COMMIT"), ready('I'))
		c.begin()
		c.sends("Q xid?", query("select pay()"))
	})
}

func TestEachTransactionOfAPipelineHasItsOwnID(t *testing.T) {
	converse(t, func(c *talk) {
		for range 2 {
			c.sends("Q", query("begin"))
			c.sends("P B D E S xid?", extended("insert into t values (1)")...)
			c.sends("Q", query("commit"))
		}
		for _, xid := range []uint64{700, 701} {
			c.hears("C Z 1 2 n C Z", done("BEGIN"), ready('T'), &pgproto3.ParseComplete{}, &pgproto3.BindComplete{}, &pgproto3.NoData{},
				done("INSERT 0 1"), ready('T'), value(xid), ready('T'))
			must.Equal(c, "the id", c.Loss().XID, xid)
			c.hears("C Z", done("COMMIT"), ready('I'))
		}
		must.Equal(c, "idle", c.Idle(), true)
	})
}

func TestAHoldStopsAPipelineOnlyBetweenRequests(t *testing.T) {
	converse(t, func(c *talk) {
		must.Equal(c, "a first message waits", c.MayBegin('P'), true)
		c.sends("P", &pgproto3.Parse{Query: "select 1"})
		must.Equal(c, "the rest of a request waits", c.MayBegin('B') || c.MayBegin('S'), false)
		c.sends("S", &pgproto3.Sync{})
		must.Equal(c, "the next request waits", c.MayBegin('B'), true)
		c.hears("1 Z", &pgproto3.ParseComplete{}, ready('I'))
		c.begin()
		must.Equal(c, "a transaction's statement waits", c.MayBegin('Q'), false)
	})
}

func TestAnExtendedCopyHasOneAnswerForTwoSyncs(t *testing.T) {
	ends := map[track.Fate]pgproto3.Message{track.Unknowable: &pgproto3.CopyDone{}, track.NothingAtStake: &pgproto3.CopyFail{}}
	for fate, end := range ends {
		converse(t, func(c *talk) {
			c.sends("P B D E S", extended("copy t from stdin")...)
			c.hears("1 2 n G", &pgproto3.ParseComplete{}, &pgproto3.BindComplete{}, &pgproto3.NoData{}, &pgproto3.CopyInResponse{})
			c.sends("d "+spell(wire.Encode(end))+" S", &pgproto3.CopyData{Data: []byte("1\n")}, end, &pgproto3.Sync{})
			must.Equal(c, "the fate", c.Loss().Fate, fate)
			c.hears("Z", ready('I'))
			must.Equal(c, "idle", c.Idle(), true)
		})
	}
}

func TestAProbeAfterAFailedWriteAddsNoError(t *testing.T) {
	converse(t, func(c *talk) {
		c.begin()
		c.sends("Q xid?", query("insert into t values (1)"))
		c.hears("23505 Z", failure("23505"), ready('E'), failure(wire.TransactionFailed), ready('E'))
		c.sends("Q", query("commit"))
		c.hears("C Z", done("ROLLBACK"), ready('I'))
	})
}

func (c *talk) failProbe(code wire.SQLState) {
	c.Helper()
	c.begin()
	c.sends("Q xid?", query("insert into t values (1)"))
	c.hears("C Z", done("INSERT 0 1"), ready('T'), failure(code), ready('E'))
}

func TestAFailedProbeFailsTheNextStatement(t *testing.T) {
	converse(t, func(c *talk) {
		c.failProbe(wire.Cancelled)
		c.sends("Q Q", query("select 1"), query("select 2"))
		c.hears("57014 Z 25P02 Z", failure(wire.TransactionFailed), ready('E'), failure(wire.TransactionFailed), ready('E'))
	})
}

func TestACommitAfterAFailedProbeIsNoSuccess(t *testing.T) {
	converse(t, func(c *talk) {
		c.failProbe(wire.Cancelled)
		c.sends("Q", query("commit"))
		c.hears("57014 Z", done("ROLLBACK"), ready('I'))
	})
}

func TestAProbeThatIsNotAllowedIsNotSentAgain(t *testing.T) {
	converse(t, func(c *talk) {
		c.failProbe(wire.NoPrivilege)
		c.sends("Q", query("rollback"))
		c.hears("C Z", done("ROLLBACK"), ready('I'))
		c.sends("Q Q Q", query("begin"), query("insert into t values (1)"), query("commit"))
	})
}

func TestACancelledWaitForTheStandbyIsNoSuccess(t *testing.T) {
	converse(t, func(c *talk) {
		c.begin()
		c.write(700)
		c.sends("Q", query("commit"))
		c.hears("08007 Z", waitEnded(wire.Cancelled), done("COMMIT"), ready('I'))
		c.sends("Q", query("insert into t values (1); commit; insert into t values (2)"))
		c.endsWith(wire.OutcomeUnknown, waitEnded(wire.Cancelled))
	})
}

func TestACommitIsCheckedOnceAfterACancel(t *testing.T) {
	converse(t, func(c *talk) {
		c.sends("Q", query("insert into t values (1)"))
		must.Equal(c, "with no cancel", c.MayHideCancel('C'), false)
		c.Cancel()
		must.Equal(c, "after a cancel", c.MayHideCancel('C'), true)
		must.Equal(c, "again", c.MayHideCancel('Z'), false)
	})
}

func TestAnErrorAmongMixedRequestsLosesTrack(t *testing.T) {
	converse(t, func(c *talk) {
		c.sends("P Q", &pgproto3.Parse{Query: "nonsense"}, query("select 1"))
		c.hears("42601", failure("42601"))
		must.Equal(c, "lost", c.Lost(), true)
		must.Equal(c, "the fate", c.Loss().Fate, track.Unknowable)
	})
}

func TestASessionForReadsStaysReadOnly(t *testing.T) {
	converse(t, func(c *talk) {
		c.ReadOnly = true
		for _, message := range (messages{query("begin read write"), &pgproto3.Parse{Query: "set transaction_read_only = off"}}) {
			must.Equal(c, "replaced", c.Send(wire.Encode(message), true).Instead != nil, true)
		}
		c.endsWith(wire.ReadOnly, &pgproto3.ParameterStatus{Name: "default_transaction_read_only", Value: "off"})
	})
}
