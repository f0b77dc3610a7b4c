package agent

import (
	"context"
	"net/http"

	"github.com/failoverd/failoverd/internal/postgres"
)

type rejoining struct{}

// rejoin looks after a diverged node.
func (s *supervisor) rejoin(ctx context.Context, p pass) error {
	return s.stayStopped(ctx, p, "it may hold commits that %s lacks; save what you need, then move %s away to clone it again",
		p.Holder, s.database.DataDir)
}

// finishRejoin comes before a stopped standby is looked at, and says whether it may be.
func (s *supervisor) finishRejoin(context.Context, pass) (done bool, err error) { return true, nil }

// leaveIfStranded looks at a running standby. The observation is empty if it takes no connections.
func (s *supervisor) leaveIfStranded(context.Context, pass, postgres.Observation) (stranded bool, err error) {
	return false, nil
}

// halfRewound reports whether the data is no longer what the node had when it diverged.
func (s *supervisor) halfRewound() bool { return false }

func (n *node) lostRoutes(*http.ServeMux) {}
