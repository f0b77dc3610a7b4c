package postgres

import (
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
)

func TestParameterValuesStayInsideTheirQuotes(t *testing.T) {
	got := pgconf.FormatParameters(map[string]string{"d": "x'\nfsync = off", "c": `ends in \`, "b": "it's # so", "a": ""})
	const want = `a = ''
b = 'it''s # so'
c = 'ends in \\'
d = 'x''\nfsync = off'
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestConninfoQuotesEveryValue(t *testing.T) {
	upstream := Upstream{Address: "[::1]:5433", Standby: "db-2", Certificates: Certificates{CA: "/a b/ca", Cert: "/it's", Key: `/key\`}}
	const want = `host='::1' port='5433' user='failoverd_replicator' dbname='postgres' application_name='db-2' ` +
		`sslmode='verify-full' sslrootcert='/a b/ca' sslcert='/it\'s' sslkey='/key\\' `
	if got := upstream.Conninfo(); !strings.HasPrefix(got, want) {
		t.Errorf("got %s\nwant it to begin %s", got, want)
	}
	if got := upstream.Slot(); got != "failoverd_db_2" {
		t.Errorf("the slot is %s", got)
	}
}
