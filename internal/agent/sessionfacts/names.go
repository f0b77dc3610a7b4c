package sessionfacts

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/engine/postgres/sqltext"
)

// maxNames bounds what a proxy has to ask of each session that it moves.
const maxNames = 1000

// functionsQuery lists the functions that initdb did not make, and whose text matches a pattern. Those that an
// aggregate is made of are given as its calls. Any other object that depends on a function can run it unnamed.
const functionsQuery = `
	select proname::text, code, coalesce(proconfig, '{}'),
		exists (select from pg_depend where classid = p.tableoid and objid = p.oid and deptype = 'e'),
		prorettype in ('trigger'::regtype, 'event_trigger'::regtype)
			or exists (select from pg_depend where refclassid = p.tableoid and refobjid = p.oid and classid <> p.tableoid),
		array(select used.proname::text from pg_depend join pg_proc used on used.oid = refobjid
			where classid = p.tableoid and objid = p.oid and refclassid = p.tableoid)
	from pg_proc p, lateral (select array[
		case when prolang in (select oid from pg_language where lanname in ('c', 'internal')) then '' else prosrc end,
		case when prosqlbody::text ~ $2 then pg_get_function_sqlbody(p.oid) else '' end,
		case when proargdefaults::text ~ $2 then pg_get_function_arguments(p.oid) else '' end] as code) as c
	where p.oid >= 16384 and (proconfig is not null or array_to_string(code, '') ~* $1) order by proname, p.oid`

// expressionsQuery prints only the stored expressions that match a pattern, since printing one takes locks.
const expressionsQuery = `
	select pg_describe_object(class, id, 0), code from (
		select tableoid, oid, pg_get_ruledef(oid) from pg_rewrite where oid >= 16384 and ev_action::text || ev_qual::text ~ $1
		union all select tableoid, oid, pg_get_expr(polqual, polrelid) from pg_policy where polqual::text ~ $1
		union all select tableoid, oid, pg_get_expr(polwithcheck, polrelid) from pg_policy where polwithcheck::text ~ $1
		union all select tableoid, oid, pg_get_expr(adbin, adrelid) from pg_attrdef where adbin::text ~ $1
		union all select tableoid, oid, pg_get_expr(typdefaultbin, 0) from pg_type where typdefaultbin::text ~ $1
		union all select tableoid, oid, pg_get_constraintdef(oid) from pg_constraint where conbin::text ~ $1
		union all select tableoid, oid, pg_get_triggerdef(oid) from pg_trigger where tgqual::text ~ $1
	) as found (class, id, code) where code is not null order by 1`

const (
	// settingCalls matches a stored expression that calls current_setting or set_config, whose OIDs are fixed.
	settingCalls = `:funcid (2077|2078|3294) `
	// settingWords matches each text that can use a setting.
	settingWords = `set|show`
)

type function struct {
	Name   string
	Code   []string
	Config []string
	// Unnamed is set if it can run without being called by name.
	OfExtension, Unnamed bool
	Uses                 []string
}

// SettingNames lists the custom settings that a database's own code uses. A standby answers too.
func (f *Facts) SettingNames(ctx context.Context, q api.SettingNamesQuestion) (api.SettingNames, error) {
	return f.names.get(ctx, string(q.Database), func() (api.SettingNames, error) {
		return inDatabase(ctx, f.world.Instance(), q.Database, readSettingNames)
	})
}

func readFunctions(ctx context.Context, conn *pgx.Conn, pattern string) ([]function, error) {
	rows, _ := conn.Query(ctx, functionsQuery, pattern, settingCalls)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[function])
}

func readSettingNames(ctx context.Context, conn *pgx.Conn) (found api.SettingNames, err error) {
	names := map[string]bool{}
	scanner := sqltext.Scanner{Body: true, Setting: func(name []byte) { names[fold(string(name))] = true }}
	var object, code string
	rows, _ := conn.Query(ctx, expressionsQuery, settingCalls)
	if _, err := pgx.ForEachRow(rows, []any{&object, &code}, func() error {
		if scanner.Scan([]byte(code)).Computed {
			found.Anywhere = cmp.Or(found.Anywhere, object)
		}
		return nil
	}); err != nil {
		return found, err
	}
	functions, err := readFunctions(ctx, conn, settingWords)
	if err != nil {
		return found, err
	}
	var computes bool
	for _, fn := range functions {
		computes = fn.scan(scanner) || computes
	}
	if computes {
		if functions, err = readFunctions(ctx, conn, ""); err != nil {
			return found, err
		}
		computed, unnamed := reaching(functions)
		found.Computed, found.Anywhere = computed, cmp.Or(unnamed, found.Anywhere)
	}
	found.Names = slices.Sorted(maps.Keys(names))
	// JSON would change such a name.
	if slices.ContainsFunc(slices.Concat(found.Names, found.Computed), func(name string) bool { return !utf8.ValidString(name) }) {
		found.Anywhere = cmp.Or(found.Anywhere, "code with a name that is not UTF-8")
	}
	if len(found.Names) > maxNames {
		found.Names, found.Anywhere = found.Names[:maxNames], cmp.Or(found.Anywhere, fmt.Sprintf("code with over %d settings", maxNames))
	}
	return found, nil
}

// scan reports whether the function gives its session a setting whose name is computed. An extension's are taken to be its own affair.
func (fn function) scan(scanner sqltext.Scanner) (computes bool) {
	for _, setting := range fn.Config {
		if name, _, _ := strings.Cut(setting, "="); strings.Contains(name, ".") && scanner.Setting != nil {
			scanner.Setting([]byte(name))
		}
	}
	for _, code := range fn.Code {
		computes = scanner.Scan([]byte(code)).Computed || computes
	}
	return computes && !fn.OfExtension
}

// reaching names the functions that compute a setting's name or lead to one that does, and one of them that can run unnamed.
func reaching(functions []function) (names []string, unnamed string) {
	callers := map[string][]function{}
	var queue []function
	for _, fn := range functions {
		called := map[string]bool{}
		for _, name := range fn.Uses {
			called[fold(name)] = true
		}
		if fn.scan(sqltext.Scanner{Body: true, Call: func(name []byte) { called[fold(string(name))] = true }}) {
			queue = append(queue, fn)
		}
		for name := range called {
			callers[name] = append(callers[name], fn)
		}
	}
	reached := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		name := fold(queue[0].Name)
		if queue[0].Unnamed {
			unnamed = cmp.Or(unnamed, name)
		}
		if !reached[name] {
			reached[name], queue = true, append(queue, callers[name]...)
		}
	}
	return slices.Sorted(maps.Keys(reached)), unnamed
}

// fold lowers a name as PostgreSQL does, which leaves all but ASCII alone.
func fold(name string) string {
	folded := []byte(name)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] = c - 'A' + 'a'
		}
	}
	return string(folded)
}
