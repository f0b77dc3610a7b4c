package admin_test

import (
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestATableOfOurNameThatIsSomebodyElsesIsNeverWritten(t *testing.T) {
	server := pgtest.Start(t)
	server.Exec(`create role app createdb; grant create on database postgres to app; set role app; create schema failoverd;
		create table failoverd.heartbeat (single boolean primary key, epoch bigint check (false), at timestamptz, stamp timestamptz); reset role`)
	server.Exec("create database " + model.OwnDatabase + " owner app")
	beat := func() (database, trouble string) {
		t.Helper()
		session := connect(t, server)
		_, err := session.Observe(t.Context())
		if err == nil {
			trouble, err = session.Heartbeat(t.Context(), 1, time.Now())
		}
		if err != nil {
			t.Fatal(err)
		}
		return session.Database(), trouble
	}
	if database, trouble := beat(); database != model.UsualDatabase || trouble != pgsession.ErrNoHeartbeat.Error() {
		t.Errorf("in %s the trouble is: %s", database, trouble)
	}
	if err := connect(t, server).Install(t.Context()); err == nil || !strings.Contains(err.Error(), "rename it") {
		t.Errorf("with both names taken: %v", err)
	}

	server.Exec("alter database " + model.OwnDatabase + " rename to theirs")
	beat()
	if database, trouble := beat(); database != model.OwnDatabase || trouble != "" {
		t.Errorf("in %s the trouble is: %s", database, trouble)
	}
	server.Exec("table failoverd.heartbeat")
}
