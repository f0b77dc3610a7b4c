package session

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/engine/postgres/sqltext"
	"github.com/failoverd/failoverd/internal/proxy/backend"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

// state is what a session has beyond its login.
type state struct {
	obstacle obstacle
	// requests put it back, and end with a Sync.
	requests []byte
}

// own names the proxy's statement and portal, since the unnamed ones are the client's.
const own = "failoverd proxy"

// stateQuery gives rows of a kind, a name, a value and more, in the order in which they must be put back: the encoding before any
// text, settings while the session still has its login's rights, and statements once the search path and the role are right.
// Custom settings are in no view, so $1 lists the names that they may have.
const stateQuery = `/* failoverd proxy */
select 'obstacle', 'has temporary tables', '', '', 0 from pg_catalog.pg_depend
	where refclassid = 2615 and refobjid = pg_catalog.pg_my_temp_schema() having pg_catalog.count(*) > 0
union all select 'obstacle', 'has a cursor WITH HOLD', '', '', 0 from pg_catalog.pg_cursor() where is_holdable
union all select 'obstacle', 'holds an advisory lock', '', '', 0 from pg_catalog.pg_lock_status()
	where locktype = 'advisory' and pid = pg_catalog.pg_backend_pid() having pg_catalog.count(*) > 0
union all select 'obstacle', 'listens for notifications', '', '', 0 from pg_catalog.pg_listening_channels()
union all select case source when 'session' then 'set' else 'match' end, name,
	case source when 'session' then setting else pg_catalog.current_setting(name) end, '',
	case name when 'client_encoding' then 1 else 2 end from pg_catalog.pg_show_all_settings()
	where (source = 'session' or context = 'user' and source in ('global', 'database', 'user', 'database user'))
	and name not in ('transaction_isolation', 'transaction_read_only', 'transaction_deferrable')
union all select 'match', name, pg_catalog.current_setting(name), '', 3 from pg_catalog.unnest(pg_catalog.string_to_array($1, ' ')) name
	where 'NO_SHOW_ALL' = any(pg_catalog.pg_settings_get_flags(name))
union all select 'match', 'session_authorization', pg_catalog.current_setting('session_authorization'), '', 4
union all select 'match', 'role', pg_catalog.current_setting('role'), '', 5
union all select case when from_sql then 'prepare' else 'parse' end, name, statement,
	pg_catalog.array_to_string(parameter_types::pg_catalog.oid[], ' '), 6 from pg_catalog.pg_prepared_statement() where name <> '` + own + `'
order by 5`

// A setting that matches is left alone, since the role may not be allowed to set what its login was given.
const (
	setQuery   = `select pg_catalog.set_config($1, $2, false)`
	matchQuery = setQuery + ` where pg_catalog.current_setting($1, true) is distinct from $2`
)

// standingObstacle needs the lock, and no query.
func (s *Session) standingObstacle() obstacle {
	switch {
	case s.client.Replication:
		return obstacle{reason: "is a replication connection"}
	case s.login.Relayed:
		return obstacle{reason: "has a login that cannot be repeated"}
	case s.track.Lost():
		return obstacle{reason: "has mixed simple and extended queries with no Sync"}
	}
	return obstacle{reason: s.track.Traces.Hidden}
}

// capture reads the state of a paused session. Its error is the link's.
func (s *Session) capture(occasion string) (*state, error) {
	s.mu.Lock()
	found, fresh, traces, names := &state{obstacle: s.standingObstacle()}, s.track.Fresh(), s.track.Traces, s.track.Traces.Settings()
	s.mu.Unlock()
	if fresh || found.obstacle.reason != "" {
		return found, nil
	}
	askCtx, cancel := context.WithTimeout(s.ctx, movePatience)
	defer cancel()
	inCode, err := s.link.Node.SettingNames(askCtx, s.client.Who.Database, occasion)
	if at := slices.IndexFunc(inCode.Computed, traces.MayHaveCalled); err != nil {
		return &state{obstacle: obstacle{"may have settings that only the node's agent could list", err.Error()}}, nil
	} else if at >= 0 {
		return &state{obstacle: obstacle{"may have a setting whose name was computed", "see the function " + inCode.Computed[at]}}, nil
	} else if inCode.Anywhere != "" {
		return &state{obstacle: obstacle{"may have a setting whose name was computed", "see the function " + inCode.Anywhere}}, nil
	}

	ctx, cancel := context.WithTimeout(s.ctx, movePatience)
	defer cancel()
	rows, err := s.queryAside(ctx, stateQuery, []byte(strings.Join(append(names, inCode.Names...), " ")), nil)
	if err == nil {
		if described := found.read(rows, s.link.Parameters["standard_conforming_strings"] == "off"); described != nil {
			// PostgreSQL checks that each still means what the client takes it to mean. Preparing it again would hide that it does not.
			_, err = s.queryAside(ctx, `select pg_catalog.set_config('lock_timeout', $1, true)`, []byte("500ms"), described)
		}
	}
	if _, refused := errors.AsType[backend.Refusal](err); refused {
		found.obstacle, err = obstacle{"has state that could not be read", err.Error()}, nil
	}
	if err != nil {
		return nil, err
	}
	return found, nil
}

// queryAside runs a query, and more requests in its transaction, on a backend that the client may go on using.
func (s *Session) queryAside(ctx context.Context, sql string, parameter, more []byte) ([][]string, error) {
	return s.link.Query(ctx, slices.Concat(
		wire.Encode(&pgproto3.Parse{Name: own, Query: sql},
			&pgproto3.Bind{DestinationPortal: own, PreparedStatement: own, Parameters: [][]byte{parameter}}, &pgproto3.Execute{Portal: own}),
		more, wire.Encode(&pgproto3.Sync{}, &pgproto3.Close{ObjectType: 'S', Name: own}, &pgproto3.Sync{}),
	), 2)
}

// read turns the rows into requests. It returns those that describe the prepared statements.
func (st *state) read(rows [][]string, backslashes bool) (describe []byte) {
	run := func(sql string, parameters ...[]byte) []byte {
		return wire.Encode(&pgproto3.Parse{Query: sql}, &pgproto3.Bind{Parameters: parameters}, &pgproto3.Execute{})
	}
	for _, row := range rows {
		var requests []byte
		switch kind, name, value := row[0], row[1], row[2]; kind {
		case "obstacle":
			st.obstacle = obstacle{reason: name}
			return nil
		case "set":
			requests = run(setQuery, []byte(name), []byte(value))
		case "match":
			requests = run(matchQuery, []byte(name), []byte(value))
		case "prepare":
			// The text is that of the whole query, whose other statements must not run again.
			statement := sqltext.Preparation([]byte(value), name, backslashes)
			if statement == nil {
				st.obstacle = obstacle{"has a prepared statement whose text is not known", name}
				return nil
			}
			requests = run(string(statement))
		case "parse":
			parse := &pgproto3.Parse{Name: name, Query: value}
			for text := range strings.FieldsSeq(row[3]) {
				oid, _ := strconv.ParseUint(text, 10, 32)
				parse.ParameterOIDs = append(parse.ParameterOIDs, uint32(oid))
			}
			requests = wire.Encode(parse)
		}
		if st.requests = append(st.requests, requests...); row[0] == "prepare" || row[0] == "parse" {
			describe = append(describe, wire.Encode(&pgproto3.Describe{ObjectType: 'S', Name: row[1]})...)
		}
	}
	st.requests = append(st.requests, wire.Encode(&pgproto3.Close{ObjectType: 'S'}, &pgproto3.Sync{})...)
	return describe
}

// restore puts the state back on a new backend.
func (s *Session) restore(ctx context.Context, link *backend.Conn) error {
	if s.state.requests == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, movePatience)
	defer cancel()
	if _, err := link.Query(ctx, s.state.requests, 1); err != nil {
		return err
	}
	s.mu.Lock()
	unnamed := s.track.Traces.Unnamed()
	s.mu.Unlock()
	var err error
	if len(unnamed) > 0 {
		// It may be one that never was valid, and is probably not used again.
		_, err = link.Query(ctx, append(unnamed, wire.Encode(&pgproto3.Sync{})...), 1)
	}
	if _, refused := errors.AsType[backend.Refusal](err); err != nil && !refused {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.track.Traces.Carried(err != nil)
	return nil
}
