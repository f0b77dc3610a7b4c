package sqltext

import (
	"reflect"
	"strings"
	"testing"
)

func TestOnlyAPlainCommitOnItsOwnCountsAsOne(t *testing.T) {
	for sql, want := range map[string]bool{
		"COMMIT": true, " end transaction ; ": true, "/* a /* b */ ; */ commit -- ; select\n;;": true,
		"commit and chain": false, "commit prepared 'x'": false, "select 1; commit": false, "select ';commit'": false,
		"commit; begin": false, `select $a$ ; $$ commit $a$`: false, "committed": false, "": false,
	} {
		if s := (Scanner{}).Scan([]byte(sql)); (s.Statements == 1 && s.Last == Commit) != want {
			t.Errorf("%q: got %+v", sql, s)
		}
	}
}

func TestSettingsAreFoundOrSaidToBeComputed(t *testing.T) {
	type found struct {
		names               string
		parameters          []int
		computed, readWrite bool
	}
	for sql, want := range map[string]found{
		`SET app.tenant = 1; set session "my"."x" to 2; show a.b`:                               {names: "app.tenant my.x a.b"},
		`select pg_catalog.set_config('app.a'::text, f(1), false)`:                              {names: "app.a"},
		`select current_setting('app.b', true), 'not.this'`:                                     {names: "app.b"},
		`select set_config($2, $1, false)`:                                                      {parameters: []int{2}},
		`select set_config('app.' || k, v, false) from t`:                                       {computed: true},
		`select set_config('app.' || k, f(v, 1), true) from t`:                                  {},
		`do $$ begin set app.c = 1; perform set_config(n, '', false); end$$`:                    {names: "app.c", computed: true},
		`do $$ begin execute format('set %I = 1', n); end $$`:                                   {computed: true},
		`do $$ begin execute 'set app.' || n || ' = 1'; end $$`:                                 {computed: true},
		`do $$ begin execute 'update ' || t || ' set ' || c; end $$`:                            {},
		`create function f() returns text as $$select set_config($1, '', false)$$ language sql`: {},
		`do $$ begin execute concat('SET app.', k, ' = 1'); end $$`:                             {computed: true},
		`do $$ begin q = 'SET app.x = 1'; execute q; end $$`:                                    {names: "app.x"},
		`do $$ begin if kind = 'set' then null; end if; end $$`:                                 {},
		`update t set a = 1`:                      {},
		`begin read write`:                        {readWrite: true},
		`set default_transaction_read_only = off`: {readWrite: true},
		`set transaction_read_only to 'on'; show transaction_read_only; select 'read write'`: {},
	} {
		var names []string
		s := Scanner{Setting: func(name []byte) { names = append(names, string(name)) }}.Scan([]byte(sql))
		if got := (found{strings.Join(names, " "), s.Parameters, s.Computed, s.ReadWrite}); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", sql, got, want)
		}
	}
}

func TestAPreparationIsCutFromTheStatementsAroundIt(t *testing.T) {
	sql := `insert into t values (';'); PREPARE One(int) as select $1; prepare "Two" as select 2`
	for name, want := range map[string]string{"one": ` PREPARE One(int) as select $1;`, "Two": ` prepare "Two" as select 2`, "two": ""} {
		if got := string(Preparation([]byte(sql), name, false)); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func FuzzScanner(f *testing.F) {
	f.Add([]byte(`do $a$ begin execute 'set a.' || E'\''; end $a$; /* */ select set_config($1::text, "x", true) -- `), true)
	f.Fuzz(func(t *testing.T, sql []byte, backslashes bool) {
		if s := (Scanner{Backslashes: backslashes}).Scan(sql); s.Statements > len(sql) || len(Preparation(sql, "a", backslashes)) > len(sql) {
			t.Errorf("got more than was there: %+v", s)
		}
	})
}
