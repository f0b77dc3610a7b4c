package inspect

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// secretSetting matches the settings whose values may hold a password.
var secretSetting = regexp.MustCompile(`(?i)(_command|conninfo|password|passwd|secret|token|_key|_url|_uri|_dsn)$`)

// digest stands for a value that must be compared and never shown.
func digest(value string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(value))) }

// surveySettings finds the settings with which a client's session begins, before those of its role
// and database. Those are in the catalogs, and so the same on every node.
func surveySettings(ctx context.Context, conn *pgx.Conn, s *summary.DatabaseFacts) error {
	// Where our own session hides the server's value, that is the last in its files, or else the built-in one.
	rows, _ := conn.Query(ctx, `
		with filed as (
			select distinct on (lower(name)) lower(name) as key, setting from pg_file_settings
			where name is not null and error is null order by lower(name), seqno desc)
		select name, case when hidden then coalesce(filed.setting, boot_val, '') else current_setting(name) end,
		       hidden and context in ('user', 'superuser'), false
		from pg_settings left join filed on key = lower(name),
		     lateral (select source in ('global', 'database', 'user', 'database user', 'client', 'session')) as s (hidden)
		union all
		select key, setting, false, true from filed where key like '%.%' and key not in (select lower(name) from pg_settings)`)
	var name, value string
	var raw, custom bool
	var names, values []string
	s.Settings, s.Digests = map[string]string{}, map[string]string{}
	if _, err := pgx.ForEachRow(rows, []any{&name, &value, &raw, &custom}, func() error {
		// An application's own settings often hold its keys.
		if custom || secretSetting.MatchString(name) {
			s.Digests[name] = digest(value)
		} else if s.Settings[name] = value; raw {
			names, values = append(names, name), append(values, value)
		}
		return nil
	}); err != nil {
		return err
	}
	// Only PostgreSQL knows that 5000 is 5s. The values last for this one statement, and stay as they were written if it fails.
	var spelt map[string]string
	if conn.QueryRow(ctx, `select json_object_agg(name, set_config(name, value, true))
		from unnest($1::text[], $2::text[]) as s (name, value)
		where name <> 'client_encoding'`, names, values).Scan(&spelt) == nil {
		maps.Copy(s.Settings, spelt)
	}
	return nil
}

// shownOption matches the options of an hba rule that cannot hold a secret.
var shownOption = regexp.MustCompile(`^(map|clientcert|clientname|include_realm|krb_realm|pamservice|` +
	`ldap(server|port|scheme|tls)|radiusservers)=`)

// surveyAccess lists the owner's rules in order, without failoverd's own.
func surveyAccess(ctx context.Context, conn *pgx.Conn, s *summary.DatabaseFacts) (err error) {
	rows, _ := conn.Query(ctx, `
		select concat_ws(' ', type, array_to_string(database, ','), array_to_string(user_name, ','), address, netmask, auth_method), options
		from pg_hba_file_rules
		where type is not null and error is null and not coalesce('map=failoverd' = any (options), false)
		  and exists (select from unnest(user_name) as role where not starts_with(role, 'failoverd_'))`)
	var rule string
	var options []string
	if _, err := pgx.ForEachRow(rows, []any{&rule, &options}, func() error {
		shown := slices.DeleteFunc(slices.Clone(options), func(option string) bool { return !shownOption.MatchString(option) })
		s.HBA = append(s.HBA, strings.Join(append([]string{rule}, shown...), " "))
		s.HBADigests = append(s.HBADigests, digest(strings.Join(options, "\n")))
		return nil
	}); err != nil {
		return err
	}
	s.Ident, err = pgsession.Texts(ctx, conn, `select concat_ws(' ', map_name, sys_name, pg_username) from pg_ident_file_mappings
		where error is null and map_name <> 'failoverd' order by 1`)
	return err
}

// surveyTimeZones sums up each zone by its offsets in every week from last year to the next.
func surveyTimeZones(ctx context.Context, conn *pgx.Conn, s *summary.DatabaseFacts) error {
	return conn.QueryRow(ctx, `
		with weeks as materialized (
			select array_agg(week) as weeks from date_trunc('year', now(), 'UTC') as year,
			generate_series(year - interval '8760 hours', year + interval '17520 hours', interval '168 hours') as week)
		select (select json_object_agg(name,
			(select sum(extract(epoch from timezone(name, week) - timezone('UTC', week))::bigint * place)::text
		                                      from unnest(weeks) with ordinality as w (week, place)))
		        from weeks, pg_timezone_names where name !~ '^(posix|right)/|^(localtime|posixrules)$'),
		       array(select distinct substr(setting, 10) from pg_db_role_setting, unnest(setconfig) as setting
		       	where setting ~* '^timezone=')`).
		Scan(&s.TimeZones, &s.ChosenZones)
}
