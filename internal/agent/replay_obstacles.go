package agent

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
)

// commandPatience is how long a promotion waits for a command of the owner's that brings no log.
const commandPatience = 2 * time.Second

// obstacles is what the supervisor remembers of a replay that is held up.
type obstacles struct {
	// raising lists the limits for which the server is stopping, since its primary has raised them.
	raising string
	// A command of the owner's was first seen to run at since, with the replay at replayed.
	since    fencing.Instant
	replayed wal.LSN
	// hungIn is the epoch in which that went on for too long.
	hungIn fencing.Epoch
}

// raiseLimits has a standby restart whose replay has paused because its primary has higher limits.
func (s *supervisor) raiseLimits(ctx context.Context, observed postgres.Observation) (restarts bool) {
	if !observed.Paused {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	low, _ := s.database.session.LimitsTooLow(ctx) // The next pass asks again.
	if s.obstacles.raising = strings.Join(low, ", "); len(low) > 0 {
		s.wake()
	}
	return len(low) > 0
}

// clearReplay removes what holds up the replay of a standby that a failover needs.
func (s *supervisor) clearReplay(ctx context.Context, p pass, observed postgres.Observation) error {
	if s.raiseLimits(ctx, observed) {
		return nil
	}
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// If it cannot look, the replay may still end by itself.
	obstacle, _ := s.database.session.ClearReplay(callCtx)
	o := &s.obstacles
	switch {
	case obstacle == postgres.Query:
		s.log.Info("ended the clients' transactions, since one of them held up the replay")
	case o.replayed != observed.Replayed:
		o.since, o.replayed = 0, observed.Replayed
	case obstacle != postgres.OwnersCommand || p.Holder != s.name:
	case o.since == 0:
		o.since = p.found.began
	case p.found.began.Sub(o.since) > commandPatience:
		*o = obstacles{hungIn: p.Epoch}
		return errors.Join(errors.New("restore_command or recovery_end_command held up the promotion, so it starts again without them"),
			s.stopAll(ctx, p.Assignment))
	}
	return nil
}

// startArgs are the further arguments for a holder's start.
func (o obstacles) startArgs(p pass) []string {
	if o.hungIn == p.Epoch {
		return postgres.WithoutCommands
	}
	return nil
}
