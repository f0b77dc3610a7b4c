package backup

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/postgres"
)

// SettingsFile is in the data of a backup. It has the settings that the server ran
// with and that a copy needs, whether they came from a file or the command line.
const SettingsFile = "failoverd.settings"

// A session's own values hide the server's, so what a session can set is read
// from the files. A library's sizes and switches are taken, but not its texts,
// which may name places outside the copy.
const neededSettings = `
	select name, setting from (
		select seqno, lower(name), setting from pg_file_settings where lower(name) = any ($1) and error is null
		union all
		select null, lower(name), setting from pg_settings
		where context = 'postmaster' and (name = any ($1) or name like '%.%' and vartype <> 'string')
		   or source = 'command line' and lower(name) = any ($1)
	) as found (place, name, setting) order by place nulls last`

// settings returns the content of [SettingsFile].
func (s *session) settings(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	rows, _ := s.conn.Query(ctx, neededSettings, postgres.CopiedSettings)
	values := map[string]string{}
	var name, value string
	if _, err := pgx.ForEachRow(rows, []any{&name, &value}, func() error { values[name] = value; return nil }); err != nil {
		return nil, fmt.Errorf("asking PostgreSQL for its settings: %w", err)
	}
	return []byte(postgres.FormatParameters(values)), nil
}
