package sim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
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
				_, _ = ask(term, &s.process, topic{what: fmt.Sprint("reply ", err)}, func(answer func(struct{}, error)) {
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
func (s *serverProcess) Propose(ctx context.Context, entry commands.Entry) (*state.State, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	key := fmt.Sprintf("%T", entry.Command)
	if record, ok := entry.Command.(commands.RecordStep); ok {
		key += string(record.Step)
	}
	after, err := ask(ctx, &s.process, topic{what: key + entry.By}, func(answer func(*state.State, error)) {
		s.append(proposal{entry, answer})
	})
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
	_, _ = ask(ctx, &s.process, topic{what: point}, func(answer func(struct{}, error)) {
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

func (w wire) RoundTrip(request *http.Request) (*http.Response, error) {
	var revocation api.Revocation
	if err := json.NewDecoder(request.Body).Decode(&revocation); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	s, ctx, path := w.from, request.Context(), request.URL.Path
	report, err := ask(ctx, &s.process, topic{what: path, whom: w.to.name}, func(answer func(model.Report, error)) {
		s.after(keepAlive, func() { answer(model.Report{}, errUnreachable) })
		if to, forged := w.to.answerer(path); forged {
			s.after(s.delay(to), func() { answer(model.Report{Incarnation: s.state.Members[to.name].Incarnation}, nil) })
		} else {
			exchange(&s.process, to, answer, func(m *member, reply func(model.Report, error)) { m.handle(ctx, path, revocation, reply) })
		}
	})
	if errors.Is(err, errUnreachable) || ctx.Err() != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	recorder := httptest.NewRecorder()
	if path == api.RouteNodeFacts.Path {
		api.Reply(recorder, summary.Facts{}, err) // The model has no unlogged tables.
	} else {
		api.Reply(recorder, report, err)
	}
	return recorder.Result(), nil
}

func (m *member) handle(ctx context.Context, path string, revocation api.Revocation, reply func(model.Report, error)) {
	switch a := m.agent; path {
	case api.RouteRevoke.Path:
		m.revoke(ctx, revocation.Epoch, func() { reply(model.Report{}, nil) })
	case api.RouteSurrender.Path:
		a.serve(ctx, func(ctx context.Context) (model.Report, error) { return a.node.Surrender(ctx, revocation) }, reply)
	case api.RouteInspect.Path:
		a.serve(ctx, a.node.Reporter.Fresh, reply)
	case api.RouteNodeCheckpoint.Path:
		a.serve(ctx, func(ctx context.Context) (model.Report, error) {
			return model.Report{}, a.node.Reconciler.Checkpoints.Await(ctx)
		}, reply)
	case api.RouteNodeFacts.Path:
		m.after(m.diskDelay(), func() { reply(model.Report{}, nil) })
	default:
		m.violate(Simulation, "the leader called %s, which has no model", path)
	}
}
