package api

import (
	"net/url"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Route is one call of the API and who may make it.
type Route struct {
	Method string
	// Path is a pattern of net/http, with at most one wildcard.
	Path  string
	Roles []model.Role
}

var (
	readers   = []model.Role{model.RoleViewer, model.RoleOperator, model.RoleAdmin}
	operators = []model.Role{model.RoleOperator, model.RoleAdmin}
	admins    = []model.Role{model.RoleAdmin}
	servers   = []model.Role{model.RoleServer}
	agents    = []model.Role{model.RoleAgent}
	members   = []model.Role{model.RoleServer, model.RoleAgent}
)

// The routes that people and their programs call on a server.
var (
	RouteStatus   = Route{"GET", "/v1/status", readers}
	RouteOverview = Route{"GET", "/v1/overview", readers}
	RouteEvents   = Route{"GET", "/v1/events", readers}
	RouteRuns     = Route{"GET", "/v1/runs", readers}
	RouteRun      = Route{"GET", "/v1/runs/{id}", readers}
	RouteRetry    = Route{"POST", "/v1/runs/{id}/retry", operators}
	RouteFailover = Route{"POST", "/v1/services/{service}/failover", operators}
	RoutePause    = Route{"POST", "/v1/pause", operators}
	RouteApply    = Route{"POST", "/v1/topology", admins}

	RouteSwitchover = Route{"POST", "/v1/services/{service}/switchover", operators}
	RouteUnschedule = Route{"DELETE", "/v1/services/{service}/switchover", operators}
	RouteRestart    = Route{"POST", "/v1/services/{service}/restart", operators}
	RouteReplace    = Route{"POST", "/v1/services/{service}/replace", admins}
	RouteState      = Route{"GET", "/v1/state", admins}

	RouteApprove     = Route{"POST", "/v1/runs/{id}/approve", operators}
	RouteAbort       = Route{"POST", "/v1/runs/{id}/abort", operators}
	RouteRunbooks    = Route{"GET", "/v1/runbooks", readers}
	RouteEvacuate    = Route{"POST", "/v1/regions/{region}/evacuate", operators}
	RouteDrills      = Route{"GET", "/v1/drills", readers}
	RouteStartDrill  = Route{"POST", "/v1/drills/{drill}/runs", operators}
	RouteReadiness   = Route{"GET", "/v1/readiness", readers}
	RouteEvidence    = Route{"GET", "/v1/report", readers}
	RouteTestChannel = Route{"POST", "/v1/notifications/{channel}/test", operators}

	RouteBackups    = Route{"GET", "/v1/services/{service}/backups", readers}
	RouteBackupPlan = Route{"GET", "/v1/services/{service}/backup-plan", readers}
	RouteFlush      = Route{"POST", "/v1/services/{service}/flush", operators}
	RouteStartJob   = Route{"POST", "/v1/services/{service}/jobs", operators}
	RouteJobs       = Route{"GET", "/v1/jobs", readers}
	RouteJob        = Route{"GET", "/v1/jobs/{id}", readers}
	RouteCancelJob  = Route{"POST", "/v1/jobs/{id}/cancel", operators}
)

// The routes that members call on a server. None names a member: the caller's
// certificate says whom it speaks for.
var (
	RoutePing        = Route{"GET", "/v1/ping", slices.Concat(readers, members)}
	RouteAdmit       = Route{"POST", "/v1/member/admit", members}
	RouteAssignment  = Route{"GET", "/v1/member/assignment", agents}
	RouteReport      = Route{"POST", "/v1/member/report", agents}
	RouteObservation = Route{"POST", "/v1/member/observation", servers}
	RouteWatch       = Route{"POST", "/v1/member/watch", servers}
	RouteServerFacts = Route{"POST", "/v1/member/facts", servers}
)

// The routes that both servers and agents serve.
var (
	RouteRevoke = Route{"POST", "/v1/member/revoke", servers}
	RouteFault  = Route{"POST", "/v1/member/fault", servers}
)

// The routes of an agent.
var (
	RouteSurrender      = Route{"POST", "/v1/node/surrender", servers}
	RouteInspect        = Route{"GET", "/v1/node/report", members}
	RouteNodeAssignment = Route{"GET", "/v1/node/assignment", members}
	RouteNodeCheckpoint = Route{"POST", "/v1/node/checkpoint", servers}
	RouteNodeRestart    = Route{"POST", "/v1/node/restart", servers}
	RouteNodeParameters = Route{"POST", "/v1/node/parameters", servers}
	RouteNodeTrial      = Route{"POST", "/v1/node/trial", servers}
	RouteNodeWAL        = Route{"POST", "/v1/node/wal", agents}
	RouteNodeSQL        = Route{"POST", "/v1/node/sql", servers}
	RouteNodeFacts      = Route{"POST", "/v1/node/facts", servers}
	// RouteNodeSeize is only for the node's own certificate.
	RouteNodeSeize = Route{"POST", "/v1/node/seize", agents}

	RouteNodeFlush = Route{"POST", "/v1/node/flush", members}
	RouteNodeList  = Route{"POST", "/v1/node/backups", servers}
	// RouteNodeRestoreCheck is the dry run of a restore in place.
	RouteNodeRestoreCheck = Route{"POST", "/v1/node/restore-check", servers}
	RouteNodeJob          = Route{"POST", "/v1/node/job", servers}
)

// Allows reports whether a role may call the route.
func (r Route) Allows(role model.Role) bool { return slices.Contains(r.Roles, role) }

// Pattern is the route as a mux takes it.
func (r Route) Pattern() string { return r.Method + " " + r.Path }

// With fills the route's wildcard in.
func (r Route) With(value string) Route {
	before, rest, _ := strings.Cut(r.Path, "{")
	_, after, _ := strings.Cut(rest, "}")
	r.Path = before + url.PathEscape(value) + after
	return r
}

// Query adds parameters to the route's path.
func (r Route) Query(values url.Values) Route {
	r.Path += "?" + values.Encode()
	return r
}

// The routes that give a member's logs. A server gives its own and any agent's.
var (
	RouteLogs     = Route{"GET", "/v1/logs/{member}", operators}
	RouteNodeLogs = Route{"GET", "/v1/node/logs", servers}
)
