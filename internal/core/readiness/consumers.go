package readiness

import (
	"strings"

	"github.com/failoverd/failoverd/internal/core/summary"
)

func (s subject) checkSlots() summary.Finding {
	if s.target.Node == "" || len(s.Reports[s.Holder].Slots) == 0 {
		return summary.Finding{}
	}
	if lost := s.LostSlots(s.target.Node); len(lost) > 0 {
		return warning("from PostgreSQL 17, make logical slots with failover; give a physical slot a twin on the standby",
			"a failover to %s would lose these slots, whose consumers would have to start afresh: %s", s.target.Node, strings.Join(lost, ", "))
	}
	return ok("%s has a copy of every replication slot", s.target.Node)
}
