package sessionfacts

import (
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestSettingNamesAreFoundInEveryKindOfCode(t *testing.T) {
	s := start(t)
	f := factsOf(t, s)
	ask := func() api.SettingNames {
		return must.Get(f.SettingNames(t.Context(), api.SettingNamesQuestion{Database: []byte("postgres")}))
	}
	s.Exec(`
		create procedure enter() language plpgsql as $$ begin set App.Procedure = 1; set work_mem = '1MB'; end $$;
		create function atomic() returns text return current_setting('app.atomic');
		create function configured() returns int language sql set app.config = 1 as 'select 1';
		create function argued(a text default current_setting('app.argument')) returns int language sql as 'select 1';
		create function briefly(a text) returns text language sql as 'select set_config(a, a, true)';
		create function nothing() returns trigger language plpgsql as 'begin return new; end';
		create domain tenant as text default current_setting('app.domain');
		create table rooms (a text default current_setting('app.default', true) check (a <> current_setting('app.check')));
		create policy own on rooms using (a = current_setting('app.using')) with check (a = current_setting('app.with'));
		create view mine as select current_setting('app.view');
		create rule noted as on delete to rooms do also select set_config('app.rule', '1', false);
		create trigger watched before insert on rooms for each row when (current_setting('app.when') = '') execute function nothing()`)
	found := ask()
	must.Equal(t, "the names", strings.ReplaceAll(strings.Join(found.Names, " "), "app.", ""),
		"argument atomic check config default domain procedure rule using view when with")
	must.Equal(t, "what is computed", strings.Join(found.Computed, " ")+found.Anywhere, "")

	s.Exec(`
		create function "Put"(a text) returns text language sql as $$ select set_config('app.' || a, a, false) $$;
		create function near(a text) returns text return "Put"(a);
		create function far(a text) returns text language plpgsql as 'begin return public.NEAR(a) || far(a); end';
		create function packaged(a text) returns text language sql as 'select set_config(a, a, false)';
		alter extension plpgsql add function packaged`)
	found = ask()
	must.Equal(t, "the computing functions", strings.Join(found.Computed, " "), "far near put")
	must.Equal(t, "what runs unnamed", found.Anywhere, "")

	for _, c := range []struct{ create, drop, want string }{
		{"view v as select far('')", "view v", "far"},
		{"table d (a text default near(''))", "table d", "near"},
		{"policy p on rooms using (far(a) = '')", "policy p on rooms", "far"},
		{"operator !!! (function = far, rightarg = text)", "operator !!! (none, text)", "far"},
		{"function fired() returns trigger language plpgsql as 'begin perform far(1); end'", "function fired", "fired"},
		{"view v as select set_config(a, a, false) from rooms", "view v", "rule _RETURN on view public.v"},
	} {
		s.Exec("create " + c.create)
		must.Equal(t, c.create, ask().Anywhere, c.want)
		s.Exec("drop " + c.drop)
	}

	s.Exec(`do $$ begin execute format('create procedure many() language sql as %L',
		(select string_agg(format('set app.n%s = 1', n), ';') from generate_series(1, 1000) as n)); end $$`)
	f = factsOf(t, s.Standby())
	found = ask()
	must.Equal(t, "the names that a standby gives", len(found.Names), maxNames)
	must.Equal(t, "what stands for the rest", found.Anywhere, "code with over 1000 settings")

	for name, want := range map[string]model.Code{"": model.CodeInvalid, "postgres\x00": model.CodeInvalid, "gone": model.CodeNotFound} {
		_, err := f.SettingNames(t.Context(), api.SettingNamesQuestion{Database: []byte(name)})
		must.Equal(t, "the error for "+name, model.CodeOf(err), want)
	}
}
