package admin_test

import (
	"testing"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func connect(t *testing.T, server *pgtest.Server) *admin.Session {
	t.Helper()
	session, err := admin.Connect(t.Context(), postgres.Instance{SocketDir: server.SocketDir, Address: "127.0.0.1:5432"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(session.Close)
	return session
}

func TestSettingThatKeepsCommitsFromWaitingIsFound(t *testing.T) {
	server := pgtest.Start(t, "synchronous_commit = off", "synchronous_commit = on")
	session := connect(t, server)
	for value, found := range map[string]bool{"default": false, "off": true, "remote_write": true, "remote_apply": false, "true": false} {
		server.Exec("alter system set synchronous_commit = " + value)
		if file, err := session.Unwaiting(t.Context()); err != nil || (file != "") != found {
			t.Errorf("with %s it is %q, %v", value, file, err)
		}
	}
}

func TestOwnersSynchronousCommitYieldsToTheDurability(t *testing.T) {
	for own, want := range map[string]string{"off": "on", "local": "on", "remote_apply": "remote_apply"} {
		settings := postgres.Settings{Synchronous: postgres.Awaiting("db2"),
			Inherited: &postgres.Inherited{Settings: map[string]string{"synchronous_commit": own}}}
		if got := (postgres.Instance{Address: "h:1"}).Parameters(settings)["synchronous_commit"]; got != want {
			t.Errorf("%s becomes %s, want %s", own, got, want)
		}
	}
}
