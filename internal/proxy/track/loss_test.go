package track_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/proxy/track"
	"github.com/failoverd/failoverd/internal/proxy/wire"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestWhatIsKnownWhenTheBackendIsLost(t *testing.T) {
	type known struct {
		fate, behind track.Fate
		xid          uint64
		success      string
	}
	for name, test := range map[string]struct {
		script func(*talk)
		want   known
	}{
		"between statements": {func(c *talk) { c.write(700) }, known{}},
		"in a write":         {func(c *talk) { c.sends("Q xid?", query("delete from t")) }, known{}},
		"in a write outside a transaction": {func(c *talk) {
			c.sends("Q Q", query("rollback"), query("delete from t"))
		}, known{fate: track.Unknowable}},
		"in a commit": {func(c *talk) {
			c.write(700)
			c.sends("Q", query("commit"))
		}, known{fate: track.Askable, xid: 700, success: "C Z"}},
		"in a commit whose wait is ended with the backend": {func(c *talk) {
			c.write(700)
			c.sends("Q", query("commit"))
			c.hears("", waitEnded(wire.SessionEnded))
		}, known{fate: track.Askable, xid: 700, success: "C Z"}},
		"in an extended commit that is partly answered": {func(c *talk) {
			c.write(700)
			c.sends("P B D E S", extended("commit")...)
			c.hears("1", &pgproto3.ParseComplete{})
		}, known{fate: track.Askable, xid: 700, success: "2 n C Z"}},
		"in a commit with a write behind it": {func(c *talk) {
			c.write(700)
			c.sends("Q Q", query("commit"), query("delete from t"))
		}, known{fate: track.Askable, behind: track.Unknowable, xid: 700, success: "C Z"}},
		"in a commit with more in its query": {func(c *talk) {
			c.write(700)
			c.sends("Q", query("delete from t; commit"))
		}, known{fate: track.Unknowable}},
		"in a commit that chains": {func(c *talk) {
			c.write(700)
			c.sends("Q", query("commit and chain"))
		}, known{fate: track.Unknowable}},
		"in a commit of nothing": {func(c *talk) {
			c.write(0)
			c.sends("Q", query("commit"))
		}, known{fate: track.Askable, success: "C Z"}},
		"in a commit of a query that may have written": {func(c *talk) {
			c.write(0)
			c.sends("Q", query("select pay()"))
			c.hears("C Z", done("SELECT 1"), ready('T'))
			c.sends("xid? Q", query("commit"))
		}, known{fate: track.Unknowable, success: "C Z"}},
		"in a commit of a notification": {func(c *talk) {
			c.sends("Q xid? Q", query("notify orders"), query("commit"))
			c.hears("C Z", done("NOTIFY"), ready('T'), value(0), ready('T'))
		}, known{fate: track.Unknowable, success: "C Z"}},
		"in a commit of a failed transaction": {func(c *talk) {
			c.sends("Q", query("select 1 / 0"))
			c.hears("22012 Z", failure("22012"), ready('E'))
			c.sends("Q", query("commit"))
		}, known{fate: track.Doomed, success: "C Z"}},
		"after a commit's success": {func(c *talk) {
			c.write(700)
			c.sends("Q", query("commit"))
			c.hears("C", done("COMMIT"))
		}, known{fate: track.Answered, success: "Z"}},
		"after a commit's cancelled wait": {func(c *talk) {
			c.write(700)
			c.sends("Q", query("commit"))
			c.hears("08007", waitEnded(wire.Cancelled), done("COMMIT"))
		}, known{fate: track.Unknowable}},
	} {
		t.Run(name, func(t *testing.T) {
			converse(t, func(c *talk) {
				c.begin()
				test.script(c)
				loss := c.Loss()
				must.Equal(c, "the loss", known{loss.Fate, loss.Behind, loss.XID, spell(loss.Success)}, test.want)
			})
		})
	}
}
