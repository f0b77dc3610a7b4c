package inspect_test

import (
	"fmt"
	"testing"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/inspect"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestKeysAreFoundWithoutRunningAUsersFunction(t *testing.T) {
	server := pgtest.Start(t)
	server.Exec(`create domain seat as int; create type mood as enum ('a'); create table moods (m mood primary key);
		create table "odd ""name" (id seat, "at; --" varchar(5), primary key (id, "at; --"));
		insert into "odd ""name" values (1, 'it''s'), (2, 'b');
		alter domain seat add check (1 / (value - value) = 0) not valid`)
	instance := postgres.Instance{SocketDir: server.SocketDir, Address: "127.0.0.1:5432"}
	found, err := inspect.FindKeys(t.Context(), instance, "postgres", []inspect.Keys{
		{Table: `public."odd ""name"`, Columns: []string{"id", "at; --"}, Values: [][]string{{"1", "1", "2"}, {"it's", "b", "b"}}},
		{Table: "public.moods", Columns: []string{"m"}, Values: [][]string{{"a"}}},
		{Table: "public.gone", Columns: []string{"id"}, Values: [][]string{{"1"}}},
	})
	if got := fmt.Sprint(found, err); got != "[[true false true] [] [false]] <nil>" {
		t.Errorf("got %s", got)
	}
}
