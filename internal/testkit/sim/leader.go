package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// leadership is the time in which a server believes that it leads. Only then has it goroutines.
type leadership struct {
	term context.Context
	end  context.CancelFunc
	// heard is when it last had a majority.
	heard time.Duration
}

func (s *serverProcess) leads() bool { return s.term != nil }

func (s *serverProcess) lead() {
	s.tell(s.name, "leads")
	s.counts["elections"]++
	term, end := context.WithCancel(context.Background())
	s.term, s.end = term, end
	s.waking(func() { s.bridge.calls.Go(func() { s.core.Lead(term) }) })
	s.pump(term)
}

// pump lets the goroutines' timers run out between the messages that wake them.
func (s *serverProcess) pump(term context.Context) {
	if s.term != term {
		return
	}
	s.catchUp()
	wait := 250 * ms
	if _, active := s.state.ActiveRun(service); active {
		wait = 50 * ms
	}
	s.after(wait, func() { s.pump(term) })
}

func (s *serverProcess) stepDown() {
	if s.leads() {
		s.tell(s.name, "no longer leads")
		s.waking(s.end)
		s.leadership = leadership{}
	}
}

// change alters what the server's goroutines read.
func (s *serverProcess) change(alter func()) {
	if s.leads() {
		s.waking(alter)
	} else {
		alter()
	}
}

// serve has the leader handle a request, and passes the reply on if that succeeds.
func serve[T any](s *serverProcess, handle func(context.Context) (T, error), reply func(T)) {
	if term := s.term; term != nil {
		s.waking(func() {
			s.bridge.calls.Go(func() {
				value, err := handle(term)
				_, _ = ask(term, s, fmt.Sprint("reply ", err), func(answer func(struct{}, error)) {
					if answer(struct{}{}, nil); err == nil {
						reply(value)
					} else {
						s.refused(err)
					}
				})
			})
		})
	}
}

// Propose is called by the server's goroutines, like the rest of [server.Host].
func (s *serverProcess) Propose(ctx context.Context, entry state.Entry) (*state.State, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	key := fmt.Sprintf("%T", entry.Command)
	if record, ok := entry.Command.(state.RecordStep); ok {
		key += string(record.Step)
	}
	after, err := ask(ctx, s, key+entry.By, func(answer func(*state.State, error)) { s.append(proposal{entry, answer}) })
	if after == nil {
		err = model.Errorf(model.CodeUnavailable, "the servers did not agree: %v", err)
	}
	return after, err
}

func (s *serverProcess) Voters() []model.MemberName {
	s.bridge.sleeps.Load()
	return s.raft.voters
}

// Reach makes steps that would begin or end in the same instant take turns.
func (s *serverProcess) Reach(ctx context.Context, point string) {
	_, _ = ask(ctx, s, point, func(answer func(struct{}, error)) {
		s.after(s.between(1, ms), func() { answer(struct{}{}, nil) })
	})
}

func (s *serverProcess) Peer(peer model.Identity, address model.Address) *api.Peer {
	return api.NewPeerOver(wire{s, s.world.host(peer.Name)}, api.Endpoint{Name: peer.Name, Address: address})
}

// wire carries the leader's calls to one member.
type wire struct {
	from *serverProcess
	to   *host
}

const keepAlive = 30 * time.Second

var errUnreachable = errors.New("no connection")

func (w wire) RoundTrip(request *http.Request) (*http.Response, error) {
	var revocation api.Revocation
	if err := json.NewDecoder(request.Body).Decode(&revocation); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	s, ctx, path := w.from, request.Context(), request.URL.Path
	report, err := ask(ctx, s, path+string(w.to.name), func(answer func(model.Report, error)) {
		// A call that is lost mostly times out soon, and may hang until TCP gives up.
		lost := func() {
			if s.chance(90) {
				s.after(s.between(200*ms, 3*time.Second), func() { answer(model.Report{}, errUnreachable) })
			}
		}
		s.after(keepAlive, func() { answer(model.Report{}, errUnreachable) })
		to, forged := w.to.answerer(path)
		switch m := to.running(); {
		case forged:
			s.after(s.delay(to), func() { answer(model.Report{Incarnation: s.state.Members[to.name].Incarnation}, nil) })
		case (m == nil || m.grantor == nil) && s.connected(to):
			s.after(2*s.delay(to), func() { answer(model.Report{}, errUnreachable) })
		case m == nil || m.grantor == nil, !s.send(&m.process, func() {
			m.handle(ctx, path, revocation, func(report model.Report, err error) {
				if !m.send(&s.process, func() { answer(report, err) }) {
					lost()
				}
			})
		}):
			lost()
		}
	})
	if err != nil {
		return nil, err
	}
	recorder := httptest.NewRecorder()
	if path == api.RouteNodeFacts.Path {
		api.Reply(recorder, model.Facts{}, nil) // The model has no unlogged tables.
	} else {
		api.Reply(recorder, report, nil)
	}
	return recorder.Result(), nil
}

func (m *member) handle(ctx context.Context, path string, revocation api.Revocation, reply func(model.Report, error)) {
	switch a := m.agent; path {
	case api.RouteRevoke.Path:
		m.revoke(ctx, revocation.Epoch, func() { reply(model.Report{}, nil) })
	case api.RouteSurrender.Path:
		a.surrender(revocation.Epoch, func(err error) { reply(a.report(), err) })
	case api.RouteInspect.Path:
		a.pass()
		reply(a.report(), nil)
	case api.RouteNodeCheckpoint.Path, api.RouteNodeFacts.Path:
		m.after(m.diskDelay(), func() { reply(model.Report{}, nil) })
	default:
		m.violate(Simulation, "the leader called %s, which has no model", path)
	}
}
