package pgsession

import (
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// State is an SQLSTATE.
type State string

// The states that failoverd tells apart.
const (
	NoSuchDatabase     State = "3D000"
	NoSuchTable        State = "42P01"
	LoginRefused       State = "28000"
	TooManyConnections State = "53300"
	LockNotAvailable   State = "55P03"
)

// Code returns the state with which a server answered, or nothing if the error is not its answer.
func Code(err error) State {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return State(answer.Code)
	}
	return ""
}

// Barred reports whether a login failed over its database, so that another one may do.
func Barred(err error) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	// That routine checks ALLOW_CONNECTIONS, the CONNECT right, the database's own limit and its locale.
	return ok && (Code(err) == NoSuchDatabase || answer.Routine == "CheckMyDatabase" ||
		answer.Routine == "InitPostgres" && answer.Code == "55000")
}

// Full reports whether a live server has said that all its connections are in use.
func Full(err error) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	return ok && Code(err) == TooManyConnections && !Barred(err) && answer.Routine != "InitializeSessionUserId"
}

// Rejected reports whether a server that works has turned down or ended our
// session or statement. That says nothing of how it serves its clients. It is false for
// a server that is starting, stopping or crashing, or whose disk or memory fails.
func Rejected(err error) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok, answer.SeverityUnlocalized == "PANIC":
		return false
	case answer.File == "dfmgr.c":
		return true // A library that the session was to load.
	case slices.Contains([]string{"md.c", "fd.c", "relmapper.c"}, answer.File):
		return false // A file that cannot be opened has the state of a missing right.
	}
	return !slices.ContainsFunc([]string{"57P02", "57P03", "53000", "53100", "53200", "58", "XX"}, func(failing string) bool {
		return strings.HasPrefix(answer.Code, failing)
	})
}

// Brief words an error without the addresses and names that pgx puts before a server's answer.
func Brief(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Message
	} else if failure, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		err = failure.Unwrap()
	}
	return strings.Join(strings.Fields(err.Error()), " ")
}
