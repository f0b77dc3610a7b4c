package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
)

// SQLState is the code of an error.
type SQLState string

// The codes that the proxy gives or looks for.
const (
	OutcomeUnknown     SQLState = "08007"
	ProtocolViolation  SQLState = "08P01"
	NotSupported       SQLState = "0A000"
	ReadOnly           SQLState = "25006"
	TransactionFailed  SQLState = "25P02"
	NoSuchStatement    SQLState = "26000"
	LoginRefused       SQLState = "28000"
	RolledBack         SQLState = "40000"
	NoPrivilege        SQLState = "42501"
	TooManyConnections SQLState = "53300"
	NotYetDefined      SQLState = "55000"
	Cancelled          SQLState = "57014"
	SessionEnded       SQLState = "57P01"
	Crashed            SQLState = "57P02"
	CannotConnectNow   SQLState = "57P03"
)

// Error is an ErrorResponse, of PostgreSQL's or of the proxy's own.
type Error struct {
	// Encoded is the whole message.
	Encoded []byte
}

// Fatal returns an error that ends a session.
func Fatal(code SQLState, format string, args ...any) *Error {
	return newError("FATAL", code, fmt.Sprintf(format, args...))
}

// Failure returns an error that ends only a statement.
func Failure(code SQLState, message string) *Error { return newError("ERROR", code, message) }

func newError(severity string, code SQLState, message string) *Error {
	return &Error{Encode(&pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: string(code), Message: strings.ReplaceAll(message, "\x00", ""),
	})}
}

// Keep copies an ErrorResponse out of a reader's buffer. Of one that did not fit there, it keeps the code and the words.
func Keep(message []byte) *Error {
	if int(binary.BigEndian.Uint32(message[1:]))+1 != len(message) {
		return newError(Field(message, 'V'), Code(message), Field(message, 'M'))
	}
	return &Error{bytes.Clone(message)}
}

func (e *Error) Error() string { return Field(e.Encoded, 'M') }

// CodeOf returns the code of the [Error] in err's chain, or nothing.
func CodeOf(err error) SQLState {
	if failure, ok := errors.AsType[*Error](err); ok {
		return Code(failure.Encoded)
	}
	return ""
}

// Field returns one field of an ErrorResponse or a NoticeResponse, of which the beginning will do.
func Field(message []byte, field byte) string {
	for part := range bytes.SplitSeq(message[HeaderSize:], []byte{0}) {
		if len(part) > 0 && part[0] == field {
			return string(part[1:])
		}
	}
	return ""
}

// Code is the SQLSTATE of such a message.
func Code(message []byte) SQLState { return SQLState(Field(message, 'C')) }

// IsFatal reports whether PostgreSQL closes the connection after such a message.
func IsFatal(message []byte) bool {
	severity := Field(message, 'V')
	return severity == "FATAL" || severity == "PANIC"
}
