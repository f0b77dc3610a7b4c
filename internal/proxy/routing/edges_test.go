package routing

import (
	"testing"

	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestAServerThatLagsDoesNotBringBackAnEarlierSystem(t *testing.T) {
	follow(t, func(t *testing.T, f *Follower) {
		next := route(2, 1, "db2")
		next.SystemID = "2"
		f.hear("s1", true, next)
		must.Equal(t, "the primary", f.hear("s2", true, route(1, 1, "db1")).Primary, "db2")
	})
}
