package api

import "github.com/failoverd/failoverd/fencing"

// The routes by which a database changes hands.
var (
	RouteAdopt   = Route{"POST", "/v1/services/{service}/adopt", admins}
	RouteRelease = Route{"POST", "/v1/services/{service}/release", admins}

	// RouteNodeSurvey takes the version of the assignment to go by, and changes nothing.
	RouteNodeSurvey = Route{"POST", "/v1/node/survey", servers}
	// RouteNodePassword gives a released primary's standbys their way in.
	RouteNodePassword = Route{"GET", "/v1/node/password", agents}
)

// OwnershipRequest asks for an adoption or a release.
type OwnershipRequest struct {
	DryRun bool `json:"dry_run,omitempty"`
	// IfEpoch, when set, is the epoch of the plan that was agreed to.
	IfEpoch *fencing.Epoch `json:"if_epoch,omitempty"`
}
