package api

import (
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// priority ranks people's requests, least important first.
type priority int

const (
	reporting priority = iota
	viewing
	operating
	acting
	// administering includes revoking the credentials of whoever floods.
	administering
	priorities
)

// classes describes each priority, and bounds its requests that are under way.
var classes = [priorities]struct {
	name   string
	atOnce int
}{
	reporting:     {"reports", 16},
	viewing:       {"viewers' reads", 128},
	operating:     {"operators' reads", 128},
	acting:        {"operators' commands", 64},
	administering: {"the admin's commands", 64},
}

// reports are the reads that nobody needs in the middle of a failover, or that make other members work.
var reports = []Route{RouteEvidence, RouteReadiness, RouteState, RouteBackups, RouteLost, RouteLostTransactions, RouteLostRows, RouteLostCheckedRows}

// Each priority has a budget of one second a second. A request is charged by its
// size, which follows the processor's time and, unlike its duration, leaves out waiting.
const (
	requestCost = 2 * time.Millisecond
	// byteCost comes to 4 MB a second.
	byteCost = 250 * time.Nanosecond
	// credit is how far ahead of its budget a priority may be.
	credit = 2 * time.Second
	// refusalPause slows a caller that ignores Retry-After, since refusing is work too.
	refusalPause = 250 * time.Millisecond
)

// shedder keeps the accounts of each priority.
type shedder struct {
	mu       sync.Mutex
	underWay [priorities]int
	// paidAt is when the budget will have paid for all that was served.
	paidAt [priorities]time.Time
}

// Shed refuses people's requests beyond a budget, least important first, so that
// they leave the processor to the leases. It never refuses a member or a ping.
func Shed(next http.Handler) http.Handler {
	var s shedder
	isReport := http.NewServeMux()
	for _, route := range reports {
		isReport.Handle(route.Pattern(), next)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := identify[Empty](r)
		role := request.Caller.Role
		if role.IsMember() || r.URL.Path == RouteRenew.Path {
			next.ServeHTTP(w, r)
			return
		}
		_, report := isReport.Handler(r)
		p := priorityOf(role, r.Method, report != "")
		if wait := s.admit(p); wait > 0 {
			refuse(w, r, p, wait, next)
			return
		}
		counted := &countingWriter{ResponseWriter: w}
		defer func() { s.finish(p, counted.bytes+min(max(r.ContentLength, 0), MaxRequest)) }()
		next.ServeHTTP(counted, r)
	})
}

func priorityOf(role model.Role, method string, report bool) priority {
	switch {
	case report:
		return reporting
	case !slices.Contains(operators, role):
		return viewing
	case method == http.MethodGet:
		return operating
	case role == model.RoleAdmin:
		return administering
	default:
		return acting
	}
}

func refuse(w http.ResponseWriter, r *http.Request, p priority, wait time.Duration, next http.Handler) {
	watch.Sleep(r.Context(), refusalPause, nil)
	// A client finds a server by pings before any command, so they are only slowed.
	if r.URL.Path == RoutePing.Path {
		next.ServeHTTP(w, r)
		return
	}
	busy := model.Errorf(model.CodeUnavailable, "the server is too busy for %s; try again", classes[p].name)
	busy.RetryAfter = int(math.Ceil(wait.Seconds()))
	Reply(w, Empty{}, busy)
}

// admit counts a request in, or says how long it should stay away. A priority
// gives way to a higher one that has used half of its credit.
func (s *shedder) admit(p priority) (wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wait = time.Until(s.paidAt[p].Add(-credit))
	for _, paidAt := range s.paidAt[p+1:] {
		wait = max(wait, time.Until(paidAt.Add(-credit/2)))
	}
	if s.underWay[p] >= classes[p].atOnce {
		wait = max(wait, time.Second)
	}
	if wait <= 0 {
		s.underWay[p]++
		s.charge(p, requestCost)
	}
	return wait
}

func (s *shedder) finish(p priority, bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.underWay[p]--
	s.charge(p, time.Duration(bytes)*byteCost)
}

func (s *shedder) charge(p priority, cost time.Duration) {
	if now := time.Now(); s.paidAt[p].Before(now) {
		s.paidAt[p] = now
	}
	s.paidAt[p] = s.paidAt[p].Add(cost)
}

type countingWriter struct {
	http.ResponseWriter
	bytes int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	c.bytes += int64(len(p))
	return c.ResponseWriter.Write(p)
}
