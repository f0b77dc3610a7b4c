package rejoin

import (
	"testing"

	"github.com/failoverd/failoverd/internal/agent/adopt"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestReleaseTakesBackTheRightsThatARewindNeeds(t *testing.T) {
	const rights = `select (select count(*) from pg_proc, aclexplode(proacl) where grantee::regrole::text = $1)
		+ (select count(*) from pg_auth_members where member::regrole::text = $1)`
	for name, password := range map[string]string{"the role stays": "secret", "the role goes": ""} {
		server := pgtest.Start(t)
		instance := postgres.Instance{BinDir: pgtest.BinDir(t), DataDir: server.DataDir, SocketDir: server.SocketDir, Address: "127.0.0.1:5432"}
		session, err := admin.Connect(t.Context(), instance)
		must.Do(t, err)
		must.Do(t, session.Install(t.Context()))
		session.Close()
		must.Equal(t, name+": rights before", pgtest.Value[int](server, rights, model.ReplicatorRole), 5)
		server.Stop()
		must.Do(t, adopt.Node{Instance: instance}.Uninstall(t.Context(), adopt.Release{Password: password}))
		server.Start()
		must.Equal(t, name+": rights after", pgtest.Value[int](server, rights, model.ReplicatorRole), 0)
	}
}
