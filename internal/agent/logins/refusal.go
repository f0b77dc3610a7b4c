package logins

import (
	"fmt"

	"github.com/failoverd/failoverd/internal/api"
)

// The SQLSTATEs of refusals.
const (
	notAuthorized     = "28000"
	wrongPassword     = "28P01"
	protocolViolation = "08P01"
	connectionFailure = "08006"
	notSupported      = "0A000"
)

// refusal is an error that is the client's answer. Any other error says only that there is no answer now.
type refusal api.LoginRefusal

func (r *refusal) Error() string { return r.Message }

func refuse(state, format string, args ...any) error {
	return &refusal{SQLState: state, Message: fmt.Sprintf(format, args...)}
}

// named puts a name in quotes as PostgreSQL's messages do, with no escapes.
func named(name string) string { return `"` + name + `"` }
