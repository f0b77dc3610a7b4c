package api

// The routes that give a member's logs. A server gives its own and any agent's.
var (
	RouteLogs     = Route{"GET", "/v1/logs/{member}", operators}
	RouteNodeLogs = Route{"GET", "/v1/node/logs", servers}
)

// Logs are the last lines of a member's logs, less all that is not failoverd's or PostgreSQL's own words.
type Logs struct {
	Daemon   string `json:"daemon"`
	Postgres string `json:"postgres,omitempty"`
}
