package admin

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
)

// loginPattern matches the members' roles, in Go and in SQL.
const loginPattern = "^(" + model.ReplicatorRole + "|" + model.ProbeRole + ")_"

// serverLimit bounds one server's connections, so that probes which hang cannot take the application's.
const serverLimit = 8

// DropLogins, of one line, removes the members' roles.
const DropLogins = `do $$ declare login regrole; begin for login in select oid from pg_roles where rolname ~ '` + loginPattern + `' loop ` +
	`execute format('drop owned by %s; drop role %1$s', login); end loop; end $$`

// Verifier is what PostgreSQL stores of a password. Nobody can log in with it.
type Verifier string

var verifierShape = regexp.MustCompile(`^SCRAM-SHA-256\$4096:[A-Za-z0-9+/]{22}==\$[A-Za-z0-9+/]{43}=:[A-Za-z0-9+/]{43}=$`)

// Valid reports whether it is one that [NewVerifier] could have made. PostgreSQL would take any other text as the password itself.
func (v Verifier) Valid() bool { return verifierShape.MatchString(string(v)) }

// NewVerifier follows RFC 5802. Its salt comes from the password, which is random, so that verifiers can be compared.
func NewVerifier(password string) (Verifier, error) {
	sign := func(key []byte, text string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	salt := sign([]byte(password), "salt")[:16]
	salted, err := pbkdf2.Key(sha256.New, password, salt, 4096, sha256.Size)
	stored, encode := sha256.Sum256(sign(salted, "Client Key")), base64.StdEncoding.EncodeToString
	return Verifier(fmt.Sprintf("SCRAM-SHA-256$4096:%s$%s:%s", encode(salt), encode(stored[:]), encode(sign(salted, "Server Key")))), err
}

// Logins are the members that may log in with a password. The verifier is empty for one that has not been heard from.
type Logins map[model.Identity]Verifier

type login struct {
	Role     string
	Verifier Verifier
	// Whole is set if nothing keeps it from logging in or from its group's rights.
	Whole bool
}

// KeepLogins leaves a primary with a role for each of the members, and none for any other.
func (s *Session) KeepLogins(ctx context.Context, wanted Logins) error {
	rows, _ := s.conn.Query(ctx, `
		select rolname::text, coalesce(rolpassword, ''),
		       rolcanlogin and rolinherit and coalesce(rolvaliduntil = 'infinity', true)
		         and rolconnlimit = case kind when $2 then -1 else $3 end
		         and rolreplication = (kind = $2) and coalesce(pg_has_role(a.oid, to_regrole(kind), 'usage'), false)
		from pg_authid a, substring(rolname::text, $1::text) as kind where kind is not null`,
		loginPattern, model.ReplicatorRole, serverLimit)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[login])
	if err != nil {
		return err
	}
	others := map[string]login{}
	for _, role := range found {
		others[role.Role] = role
	}
	for member, verifier := range wanted {
		role := postgres.LoginRole(member)
		if verifier.Valid() {
			err = errors.Join(err, s.admit(ctx, member, verifier, others[role]))
		}
		delete(others, role)
	}
	for role := range others {
		_, failure := s.conn.Exec(ctx, `select pg_terminate_backend(pid) from pg_stat_activity where usename = $1`, role)
		if failure == nil {
			_, failure = s.conn.Exec(ctx, fmt.Sprintf("drop owned by %s; drop role %[1]s", pgx.Identifier{role}.Sanitize()))
		}
		err = errors.Join(err, failure)
	}
	return err
}

// admit makes or mends a member's role, and writes nothing if that is as it should be.
func (s *Session) admit(ctx context.Context, member model.Identity, verifier Verifier, present login) error {
	role := postgres.LoginRole(member)
	var statements []string
	if present.Role == "" {
		statements = append(statements, "create role "+role)
	}
	if !present.Whole || present.Verifier != verifier {
		powers := fmt.Sprintf("noreplication connection limit %d", serverLimit)
		if member.Role == model.RoleAgent {
			powers = "replication connection limit -1"
		}
		statements = append(statements,
			fmt.Sprintf("alter role %s login inherit %s valid until 'infinity' password '%s'", role, powers, verifier),
			fmt.Sprintf("revoke %s from %s; grant %[1]s to %[2]s", postgres.MemberGroup(member), role))
	}
	if len(statements) == 0 {
		return nil
	}
	return pgx.BeginFunc(ctx, s.conn, func(tx pgx.Tx) error {
		// With a verifier, a reader of the log could pose as the database.
		_, err := tx.Exec(ctx, `set local log_statement = none; set local log_min_error_statement = panic; set local lock_timeout = '1s';
			set local log_min_duration_statement = -1; set local log_min_duration_sample = -1; set local pg_stat_statements.track = none`)
		if err == nil {
			_, err = tx.Exec(ctx, strings.Join(statements, ";"))
		}
		if err != nil {
			return fmt.Errorf("cannot make the role %s: %w", role, err)
		}
		return nil
	})
}
