package api

import (
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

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
var reports = []Route{RouteEvidence, RouteReadiness, RouteState, RouteBackups, RouteLost, RouteLostTransactions,
	RouteLostRows, RouteLostCheckedRows, RouteSessions}

// Each priority has a budget in bytes. A request is charged by its size, which
// follows the processor's time and, unlike its duration, leaves out waiting.
const (
	budgetPerSecond = 4_000_000
	// requestCost comes to 500 requests a second.
	requestCost = 8_000
	// credit is how far ahead of its budget a priority may be.
	credit = 2 * budgetPerSecond
	// refusalPause slows a caller that ignores Retry-After, since refusing is work too.
	refusalPause = 250 * time.Millisecond
)

// shedder keeps the accounts of each priority.
type shedder struct {
	mu       sync.Mutex
	underWay [priorities]int
	budgets  [priorities]*rate.Limiter
}

// Shed refuses people's requests beyond a budget, least important first, so that
// they leave the processor to the leases. It never refuses a member or a ping.
func Shed(next http.Handler) http.Handler {
	var s shedder
	for p := range priorities {
		s.budgets[p] = rate.NewLimiter(budgetPerSecond, credit)
	}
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
	debt := -s.budgets[p].Tokens()
	for _, higher := range s.budgets[p+1:] {
		debt = max(debt, credit/2-higher.Tokens())
	}
	wait = time.Duration(debt / budgetPerSecond * float64(time.Second))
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
	s.charge(p, int(bytes))
}

// charge may leave a debt. A limiter takes no more than its burst at a time.
func (s *shedder) charge(p priority, bytes int) {
	for ; bytes > 0; bytes -= credit {
		s.budgets[p].ReserveN(time.Now(), min(bytes, credit))
	}
}

type countingWriter struct {
	http.ResponseWriter
	bytes int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	c.bytes += int64(len(p))
	return c.ResponseWriter.Write(p)
}
