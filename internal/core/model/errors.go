package model

import (
	"errors"
	"fmt"
	"time"
)

// Code classifies an [Error].
type Code string

// The codes of errors.
const (
	CodeInvalid     Code = "invalid"
	CodeForbidden   Code = "forbidden"
	CodeNotFound    Code = "not-found"
	CodeConflict    Code = "conflict"
	CodeRefused     Code = "refused"
	CodeTooLarge    Code = "too-large"
	CodeUnavailable Code = "unavailable"
	CodeInternal    Code = "internal"
)

// Error is the body of every reply that is not a success. The client also
// returns one, with CodeUnavailable, when it reaches no server.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Refusal is set with CodeRefused.
	Refusal *Refusal `json:"refusal,omitempty"`
	// RetryAfter is the seconds to stay away, from a server that sheds load.
	RetryAfter int `json:"retry_after,omitempty"`
}

// Errorf returns an error with a code and a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// CodeOf returns the code of the [Error] in err's chain, or CodeInternal.
func CodeOf(err error) Code {
	if apiErr, ok := errors.AsType[*Error](err); ok {
		return apiErr.Code
	}
	return CodeInternal
}

// RetryAfter is how long a server that sheds load has asked its caller to stay away, or zero.
func RetryAfter(err error) time.Duration {
	if apiErr, ok := errors.AsType[*Error](err); ok {
		return time.Duration(apiErr.RetryAfter) * time.Second
	}
	return 0
}
