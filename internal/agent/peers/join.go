package peers

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"time"

	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// Join loads a node's state, or calls waiting and waits to be admitted if it has none. It returns nil if ctx ends first.
func Join(ctx context.Context, dir nodedir.Dir, assignments *leaseholder.Assignments, log *slog.Logger, waiting func()) (*Network, error) {
	if err := dir.SetDamagedStateAside(log); err != nil {
		return nil, err
	}
	member, admitted, err := lease.LoadMember(dir.StateDir())
	if err != nil {
		return nil, err
	}
	if assigned, err := assignments.Load(); err != nil || (admitted && assigned) {
		return &Network{Member: member, dir: dir, assignments: assignments}, err
	}
	// Admission needs other hosts, which may start later.
	waiting()
	client := api.NewClient(dir.Credentials, dir.Servers)
	defer client.Close()
	request := api.AdmitRequest{Incarnation: model.Incarnation(rand.Text())}
	for said := ""; ; {
		admission, err := api.Do[api.Admission](ctx, client, api.RouteAdmit, request)
		if err == nil && admission.Assignment == nil {
			err = errors.New("the leader gave no assignment")
		} else if err == nil {
			if !watch.Sleep(ctx, admission.Wait.Std(), nil) {
				return nil, nil
			}
			first := func(model.Assignment) (*model.Assignment, error) { return admission.Assignment, nil }
			if _, err := assignments.Replace(first); err != nil {
				return nil, err
			}
			member, err = lease.SaveAdmission(dir.StateDir(), request.Incarnation, admission)
			return &Network{Member: member, dir: dir, assignments: assignments}, err
		}
		if !watch.Sleep(ctx, 250*time.Millisecond, nil) {
			return nil, nil
		}
		if err.Error() != said {
			said = err.Error()
			log.Info("waiting to be admitted", "because", said)
		}
	}
}
