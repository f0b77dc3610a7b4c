package api

// The routes that give a member's logs. A server gives its own and any agent's.
var (
	RouteLogs     = Route{"GET", "/v1/logs/{member}", operators}
	RouteNodeLogs = Route{"GET", "/v1/node/logs", servers}
)
