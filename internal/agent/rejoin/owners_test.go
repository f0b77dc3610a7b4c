package rejoin

import (
	"fmt"
	"testing"

	"github.com/failoverd/failoverd/internal/agent/rejoin/loss"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestRewindWorksWhateverTheOwnerHasSet(t *testing.T) {
	library, createFunction := pgtest.WALLibrary(t, pgtest.BinDir(t))
	p := newPair(t, fmt.Sprintf("shared_preload_libraries = '%s'", library))
	const latin = "a\xe7\xf5es"
	p.old.Exec(createFunction, "create role nobody", "grant nobody to "+model.ReplicatorRole)
	for _, setting := range []string{"role = nobody", "local_preload_libraries = absent", "statement_timeout = 1",
		"idle_session_timeout = 1"} {
		p.old.Exec("alter role " + model.ReplicatorRole + " set " + setting)
	}
	p.old.Exec("create database latin template template0 encoding 'LATIN1' locale 'C'")
	p.session("latin")(`create database "` + latin + `" template latin`)
	p.fork()
	p.old.Exec("select write_own_record()")
	p.session(latin)("create table prices as select 1 as id")
	p.old.Kill()

	outcome, report := p.settle()
	must.Equal(t, "follows, transactions, rows", fmt.Sprint(outcome.Follows, report.Transactions, report.Rows), "true 1 1")
	for _, row := range readLines[api.LostRow](t, report, loss.RowsFile) {
		must.Equal(t, "the database", row.Database, "ações")
	}
	p.follow()
}
