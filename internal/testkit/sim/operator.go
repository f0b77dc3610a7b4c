package sim

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
)

const (
	// patience is how long the operator looks on before each command, once the faults have stopped.
	patience = 8 * time.Second
	// convergeWithin includes the longest that the faults can leave a step hanging. That is a switchover's preparation,
	// whose call to a host that has lost power hangs for keepAlive.
	convergeWithin = 60 * time.Second
	lookEvery      = 500 * ms
)

var operator = model.Identity{Role: model.RoleOperator, Name: "on-call"}

// request sends a command to the latest leader, if that still leads.
func (w *world) request(what string, send func(context.Context, *serverProcess) error) {
	if leader := w.raft.leader; leader != nil {
		w.tell("drctl", "%s", what)
		leader.after(0, func() {
			serve(leader, func(ctx context.Context) (struct{}, error) { return struct{}{}, send(ctx, leader) }, func(struct{}) {})
		})
	}
}

func (w *world) command(what string, command commands.Command) {
	entry := commands.Entry{At: w.wall(), By: operator.String(), Command: command}
	w.request(what, func(ctx context.Context, leader *serverProcess) error {
		_, err := leader.Propose(ctx, entry)
		return err
	})
}

func (w *world) move(purpose state.RunKind, request model.FailoverRequest) {
	what := fmt.Sprintf("asks for a move to %q, overriding %v; accepts loss: %t; assumes fenced: %t",
		request.To, request.Override, request.AcceptDataLoss, request.AssumeFenced)
	w.request(what, func(ctx context.Context, leader *serverProcess) error {
		return leader.core.Move(ctx, operator, purpose, request)
	})
}

func (w *world) target() string { return pick(w, "", "", "", "", "db1", "db2", "db3", "b") }

func (w *world) failOver(*host) {
	w.move(state.Failover, model.FailoverRequest{To: w.target(), Override: []string{"cooldown"}, AcceptDataLoss: w.chance(20)})
}

func (w *world) switchOver(*host) { w.move(state.Switchover, model.FailoverRequest{To: w.target()}) }

func (w *world) interfere(*host) {
	if run, ok := w.committed().LatestRun(service); ok && run.Status == model.RunRunning {
		w.command("aborts the run", commands.AbortRun{Run: run.ID})
	} else if ok {
		w.command("retries the run", commands.RetryRun{Run: run.ID})
	}
}

func (w *world) pause(*host) {
	paused := !w.judge.service.Paused
	w.command(fmt.Sprintf("sets the pause to %t", paused), commands.Pause{Service: service, Paused: paused})
}

func (w *world) reshape(next shape) (commands.Command, error) {
	topology, err := next.topology()
	if w.weather.shapes == nil {
		w.weather.shapes = map[string]shape{}
	}
	w.weather.shapes[next.String()] = next
	return commands.SetTopology{IfVersion: w.committed().TopologyVersion, Topology: topology, Changes: []string{next.String()}}, err
}

func (w *world) apply(next shape) {
	if command, err := w.reshape(next); err != nil {
		w.tell("drctl", "has a file that is refused: %v", err)
	} else {
		w.command("applies "+next.String(), command)
	}
}

// attend waits for the cluster to converge. The operator takes back a pause, gives a
// service that has none a node in another region, and otherwise does only what the status says.
func (w *world) attend(waited time.Duration) {
	why := "there is no leader"
	if leader := w.raft.leader; leader != nil && leader.leads() {
		w.catchUp()
		status := monitor.Status(leader.core.View())
		if why = w.unsettled(status); why == "" {
			w.tell("", "converged: %s", status.Reason)
			w.judge.converged = true
			return
		}
		next := w.weather.shape
		for _, node := range []string{"db1 ", "db2 "} {
			if !strings.Contains(next.nodes, node) {
				next.nodes += node
			}
		}
		switch {
		case w.judge.service.Paused:
			w.pause(nil)
		case next != w.weather.shape && status.Run == 0:
			w.apply(next)
		case waited > 0 && waited%patience == 0:
			w.tell("drctl", "sees that %s", why)
			w.heed(status)
		}
	}
	if waited >= convergeWithin {
		w.violate(Convergence, "%s after the last fault, %s", waited, why)
	}
	w.later(lookEvery, func() { w.attend(waited + lookEvery) })
}
