package api

import (
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// The routes that tell what failovers left behind.
var (
	RouteLost             = Route{"GET", "/v1/services/{service}/lost", readers}
	RouteLostTransactions = Route{"POST", "/v1/services/{service}/lost/transactions", readers}
	RouteLostRows         = Route{"POST", "/v1/services/{service}/lost/rows", operators}
	RouteLostCheckedRows  = Route{"POST", "/v1/services/{service}/lost/checked-rows", operators}

	RouteNodeLoss             = Route{"POST", "/v1/node/lost", servers}
	RouteNodeLostTransactions = Route{"POST", "/v1/node/lost/transactions", servers}
	RouteNodeKeys             = Route{"POST", "/v1/node/keys", servers}
	RouteNodeLostRows         = Route{"POST", "/v1/node/lost/rows", servers}
)

// Loss is a node's own account of what only it had. Its JSON is a stored format.
type Loss struct {
	model.LossSummary
	// End is where the node's log ended.
	End wal.Position `json:"end,omitzero"`
	// First and Last are the times of commits, by the old primary's clock.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	// Tables are the sums, largest first.
	Tables []LostChange `json:"tables,omitempty"`
	Rows   int          `json:"rows"`
	// Slots are other people's replication slots, which a rewind does not keep.
	Slots []string `json:"slots,omitempty"`
	// Gaps say what the account may lack. With any, the data is kept and not rewound.
	Gaps []string `json:"gaps,omitempty"`
	// Kept is where the data directory went, if it was not rewound.
	Kept string `json:"kept,omitempty"`

	// Unavailable says why a server has only the summary.
	Unavailable string `json:"unavailable,omitempty"`
	// Within is another node whose loss includes all of this one.
	Within model.MemberName `json:"within,omitempty"`
}

// LostChange is what was done to one table.
type LostChange struct {
	Database string `json:"database"`
	Table    string `json:"table"`
	Inserted int    `json:"inserted"`
	Updated  int    `json:"updated"`
	Deleted  int    `json:"deleted"`
	// Created is set if the table was created, truncated or rewritten.
	Created bool `json:"created,omitempty"`
}

// LostTransaction is one that committed outside the primary's history. Its JSON is a stored format.
type LostTransaction struct {
	Node      model.MemberName `json:"node"`
	XID       uint32           `json:"xid"`
	LSN       wal.LSN          `json:"lsn"`
	Committed time.Time        `json:"committed"`
	// Prepared is set for the second half of a two-phase commit.
	Prepared bool `json:"prepared,omitempty"`
	// Schema is set if it changed the catalogs.
	Schema  bool         `json:"schema_changed,omitempty"`
	Changes []LostChange `json:"changes"`
}

// LostRow is a row as a lost transaction left it. Its JSON is a stored format.
type LostRow struct {
	XID       uint32    `json:"xid"`
	Committed time.Time `json:"committed"`
	Database  string    `json:"database"`
	Table     string    `json:"table"`
	// Operation is what would put the row back. It is absent from a loss that an earlier release saved.
	Operation RowOperation `json:"operation,omitempty"`
	// Key names the columns of the table's primary key.
	Key []string `json:"key,omitempty"`
	// KeyReused is not stored. For an insert it says whether the primary has a row with that key now, if it could tell.
	KeyReused *bool `json:"key_reused,omitempty"`
	// Row has each column as PostgreSQL prints it, or null.
	Row map[string]*string `json:"row"`
}

// RowOperation is what lost transactions did to a row, taken together.
type RowOperation string

// The operations.
const (
	RowInserted RowOperation = "insert"
	RowUpdated  RowOperation = "update"
	RowUnknown  RowOperation = "unknown"
)

// LostRows is some of a loss's rows, and none at the end.
type LostRows struct {
	Rows []LostRow `json:"rows"`
	// Next is the offset of those that follow.
	Next int64 `json:"next"`
}

// KeysOrder asks a primary which keys its tables have.
type KeysOrder struct {
	Database string `json:"database"`
	Tables   []Keys `json:"tables"`
}

// Keys are values of one table's primary key, in a list for each column.
type Keys struct {
	Table   string     `json:"table"`
	Columns []string   `json:"columns"`
	Values  [][]string `json:"values"`
}

// Lost is what a service's failovers have left behind.
type Lost struct {
	Service model.ServiceName `json:"service"`
	// Count is of the transactions that are known to be lost.
	Count int `json:"count"`
	// Complete is set if there can be no others.
	Complete bool `json:"complete"`
	// Unknown are the diverged nodes that have not told what they hold.
	Unknown []UnknownLoss `json:"unknown"`
	// Losses are oldest first.
	Losses []Loss `json:"losses"`
}

// UnknownLoss is a node that may hold commits which the primary lacks.
type UnknownLoss struct {
	Node   model.MemberName `json:"node"`
	Reason string           `json:"reason"`
}

// LostPart asks for a loss's transactions or rows, from a byte on.
type LostPart struct {
	Node   model.MemberName `json:"node"`
	Fork   wal.Position     `json:"fork"`
	Offset int64            `json:"offset"`
}
