package session

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// maxListed keeps an answer within the limit of a request.
const maxListed = 3000

// examination asks a session for its obstacle, when it is next between transactions.
type examination struct{ answer chan string }

// Survey lists the sessions of a service.
func (s *Set) Survey(ctx context.Context, survey api.ProxySurvey) api.ProxyAnswer {
	sessions := slices.DeleteFunc(s.all(), func(session *Session) bool { return session.listener.Service != survey.Service })
	slices.SortFunc(sessions, func(a, b *Session) int { return a.started.Compare(b.started) })
	listed := sessions[:min(len(sessions), maxListed)]
	return api.ProxyAnswer{Survey: survey.ID, Omitted: len(sessions) - len(listed), Sessions: watch.AtOnce(listed,
		func(_ int, session *Session) api.ProxySession {
			described := session.describe()
			if survey.Examine && described.Obstacle == "" {
				described.Obstacle, described.Unexamined = session.examine(ctx)
			}
			return described
		})}
}

func (s *Session) describe() api.ProxySession {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := "busy"
	if s.held {
		state = "held"
	} else if s.track.Idle() {
		state = "idle"
	}
	return api.ProxySession{
		Client: s.client.Conn.RemoteAddr().String(), User: strings.ToValidUTF8(string(s.client.Who.User), "?"),
		Database: strings.ToValidUTF8(string(s.client.Who.Database), "?"), Application: s.application,
		Node: s.link.Node.Name, PID: s.link.Key.ProcessID, ReadOnly: s.listener.Replica, State: state, Started: s.started,
		Obstacle: s.standingObstacle().reason,
	}
}

func (s *Session) examine(ctx context.Context) (obstacle string, unexamined bool) {
	asked := &examination{make(chan string, 1)}
	s.mu.Lock()
	s.examination = asked
	s.alert()
	s.mu.Unlock()
	// One that has come to rest gets as long again for its query.
	for _, again := range []bool{true, false} {
		select {
		case obstacle = <-asked.answer:
			return obstacle, false
		case <-ctx.Done():
		case <-time.After(api.SurveyWait):
		}
		s.mu.Lock()
		if again = again && s.paused; !again && s.examination == asked {
			s.examination = nil
			s.alert()
		}
		s.mu.Unlock()
		if !again && len(asked.answer) == 0 {
			break
		}
	}
	return "", true
}
