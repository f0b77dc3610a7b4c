package api

import (
	"net/netip"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// The routes that a proxy calls on the agents of its services.
var (
	RouteNodeRoute = Route{"GET", "/v1/node/route", proxies}
	// RouteNodeCertificate gives, in DER, the certificate that the node's PostgreSQL serves now.
	RouteNodeCertificate  = Route{"GET", "/v1/node/certificate", proxies}
	RouteNodeLogin        = Route{"POST", "/v1/node/login", proxies}
	RouteNodeCommit       = Route{"POST", "/v1/node/commit", proxies}
	RouteNodePosition     = Route{"GET", "/v1/node/position", proxies}
	RouteNodeDurable      = Route{"POST", "/v1/node/durable", proxies}
	RouteNodeSettingNames = Route{"POST", "/v1/node/setting-names", proxies}
)

// NodeRoute is an agent's word to a proxy that hears no server.
type NodeRoute struct {
	Route ProxyRoute `json:"route"`
	// Stamp is, by the primary's clock, the last moment at which the node knows that the primary was running.
	Stamp time.Time `json:"stamp,omitzero"`
	// CaughtUp is set by a running standby in the primary's history. It shows every commit up to that moment.
	CaughtUp time.Time `json:"caught_up,omitzero"`
}

// ProxyClient is who wants a session. PostgreSQL's names are bytes in no one encoding, already cut to its longest.
type ProxyClient struct {
	User     []byte     `json:"user"`
	Database []byte     `json:"database"`
	Address  netip.Addr `json:"address"`
	TLS      bool       `json:"tls,omitempty"`
	// Physical is set for physical replication.
	Physical bool `json:"physical,omitempty"`
}

// LoginMethod is how a client proves who it is.
type LoginMethod string

// The methods.
const (
	// LoginTrust needs no proof: neither the client's line of hba nor the proxy's asks for one.
	LoginTrust    LoginMethod = "trust"
	LoginSCRAM    LoginMethod = "scram-sha-256"
	LoginMD5      LoginMethod = "md5"
	LoginPassword LoginMethod = "password"
	// LoginRelayed is a password that only PostgreSQL can check, as with LDAP. It must ask for it.
	LoginRelayed LoginMethod = "relayed"
)

// LoginStep is one call of a login. The first has only Client and Epoch, and learns the method. What follows depends on that:
//
//   - SCRAM: Response is the client's first message, with Binding if the proxy offered channel binding. The reply has an Exchange
//     and the server's first message. Then Response is the client's final message, with that Exchange.
//   - MD5: the first reply has an Exchange and the salt. Then Response is the client's, with that Exchange.
//   - Password: Response is the password.
//
// A step with a Secret asks whether a login that succeeded before would still be let in.
type LoginStep struct {
	Client ProxyClient `json:"client"`
	// Epoch, if set, is the one in which the node must be the primary. If it is not that yet, the error is "unavailable".
	Epoch fencing.Epoch `json:"epoch,omitempty"`
	// StandIn is set if the session goes to the primary, whose agent is away. Only a node that is sure to have the same hba answers.
	StandIn  bool   `json:"stand_in,omitempty"`
	Exchange string `json:"exchange,omitempty"`
	Response []byte `json:"response,omitempty"`
	// Binding is the tls-server-end-point data of the client's connection.
	Binding []byte       `json:"binding,omitempty"`
	Secret  *LoginSecret `json:"secret,omitempty"`
}

// LoginReply has a Refusal, or a Secret once the client is in, or else asks for another step.
type LoginReply struct {
	Method   LoginMethod `json:"method,omitempty"`
	Exchange string      `json:"exchange,omitempty"`
	// Challenge goes to the client. Beside a Secret it is SCRAM's final message.
	Challenge []byte `json:"challenge,omitempty"`
	// Secret is empty, but not nil, for a client that is trusted.
	Secret *LoginSecret `json:"secret,omitempty"`
	// Plain is set if hba admits the proxy's address only without TLS.
	Plain   bool          `json:"plain,omitempty"`
	Refusal *LoginRefusal `json:"refusal,omitempty"`
}

// LoginSecret is what a client has shown that it knows, and all that follows from it. A proxy keeps it only in memory.
type LoginSecret struct {
	Password []byte `json:"password,omitempty"`
	// MD5 is the hash of the password and the role's name, as 32 hex digits.
	MD5       []byte `json:"md5,omitempty"`
	ClientKey []byte `json:"client_key,omitempty"`
	ServerKey []byte `json:"server_key,omitempty"`
}

// LoginRefusal is the fatal error that the client gets.
type LoginRefusal struct {
	SQLState string `json:"sqlstate"`
	Message  string `json:"message"`
}

// CommitQuestion asks the primary what became of a transaction whose COMMIT got no answer.
type CommitQuestion struct {
	// Epoch is the one in which the node must be the primary, with its first write recorded. Until then the error is "unavailable".
	Epoch    fencing.Epoch `json:"epoch"`
	SystemID wal.SystemID  `json:"system_id"`
	// XID is the full id. Zero says that the transaction had written nothing in this database.
	XID uint64 `json:"xid"`
	// Started is pg_postmaster_start_time() of the server that got the COMMIT, in microseconds since 1970.
	Started int64 `json:"started"`
	// Flushed is where that server's WAL was flushed to at some moment before the COMMIT was sent.
	Flushed wal.Position `json:"flushed"`
	// PID is the session's backend. If it still runs the transaction it is ended, as its own role could do.
	PID    uint32      `json:"pid"`
	Client ProxyClient `json:"client"`
	Secret LoginSecret `json:"secret"`
}

// NodePosition is where a primary's WAL stands, for a session whose role may not ask. See [CommitQuestion].
type NodePosition struct {
	Started int64        `json:"started"`
	Flushed wal.Position `json:"flushed"`
}

// CommitOutcome is what became of a transaction.
type CommitOutcome string

// The outcomes. With any other, such as a commit that no standby has yet, the error is "unavailable" and the proxy asks again.
const (
	// Committed is said only of a commit that is as durable as any other.
	Committed     CommitOutcome = "committed"
	NotCommitted  CommitOutcome = "not-committed"
	CommitUnknown CommitOutcome = "unknown"
)

// CommitAnswer answers a [CommitQuestion].
type CommitAnswer struct {
	Outcome CommitOutcome `json:"outcome"`
	// Why is set for an unknown outcome.
	Why string `json:"why,omitempty"`
}

// DurableQuestion asks whether all that the primary has flushed by now is as durable as an acknowledged commit. It waits up to a second.
type DurableQuestion struct {
	Epoch fencing.Epoch `json:"epoch"`
}

// SettingNamesQuestion names a database.
type SettingNamesQuestion struct {
	Database []byte `json:"database"`
}

// SettingNames are the custom settings, such as app.tenant, that a database's own code sets or reads. PostgreSQL cannot list a session's.
type SettingNames struct {
	Names []string `json:"names,omitempty"`
	// Computed are the functions, by their bare names, that lead to a session's setting whose name is computed.
	Computed []string `json:"computed,omitempty"`
	// Anywhere is one of them that can run without being called by name, as in a trigger or a view.
	Anywhere string `json:"anywhere,omitempty"`
}
