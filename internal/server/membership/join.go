package membership

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/store"
)

const joinRetry = 100 * time.Millisecond

// Joiner is a server's way into the cluster. One that has lost its Raft log
// has forgotten its votes, and one that has lost its state file its
// revocations, so each waits for a leader before it takes part again.
type Joiner struct {
	*Member
	hasLog bool
	// member is nil until the server is admitted, or if its state file no longer counts.
	member    *lease.Member
	request   api.AdmitRequest
	admission *api.Admission
	said      string
}

// PrepareToJoin reads what the server remembers of a cluster.
func (m *Member) PrepareToJoin(disk *store.Disk) (*Joiner, error) {
	j := &Joiner{Member: m, request: api.AdmitRequest{Incarnation: model.Incarnation(rand.Text())}}
	if err := m.dir.SetDamagedStateAside(m.log); err != nil {
		return nil, err
	}
	member, admitted, err := lease.LoadMember(m.dir.StateDir())
	if err != nil {
		return nil, err
	}
	if j.hasLog, err = disk.HasLog(); err != nil {
		return nil, err
	}
	if m.leastGeneration, err = disk.LeastGeneration(); err != nil {
		return nil, err
	}
	if admitted && j.hasLog {
		j.member = &member
	} else if admitted && len(m.dir.Servers) == 1 {
		return nil, fmt.Errorf("the Raft log in %s is gone and there is no other server to take it from; put it back from a copy",
			m.dir.StateDir())
	}
	m.Logless.Store(admitted && !j.hasLog)
	m.Formed.Store(admitted || j.hasLog || m.leastGeneration != 0)
	return j, nil
}

// AwaitCluster returns once the server may start Raft, and says whether it is
// to form the cluster. Only the first server by name does, and only when all
// the others say that they belong to none: silence could hide a live cluster.
func (j *Joiner) AwaitCluster(ctx context.Context) (form bool, err error) {
	first := slices.Min(slices.Collect(maps.Keys(j.dir.Servers))) == j.store.Self
	for !j.hasLog {
		formed, silent := j.survey(ctx)
		switch {
		case formed:
			j.request.NoLog = true
			if j.ask(ctx) {
				j.Formed.Store(true)
				return false, nil
			}
		case first && len(silent) == 0 && !j.Formed.Load():
			j.Formed.Store(true)
			j.log.Info("forming a new cluster")
			return true, nil
		case len(silent) > 0:
			j.say(fmt.Sprintf("a cluster forms only when all its servers are up: %v", silent))
		}
		if !watch.Sleep(ctx, joinRetry, nil) {
			return false, ctx.Err()
		}
	}
	return false, nil
}

func (j *Joiner) survey(ctx context.Context) (formed bool, silent []error) {
	for _, other := range j.peers.OtherServers(j.store.Get()) {
		callCtx, cancel := context.WithTimeout(ctx, time.Second)
		ping, err := api.Call[api.Ping](callCtx, j.peers.Server(other.Name), api.RoutePing, api.Empty{})
		cancel()
		if formed = formed || ping.Formed; err != nil {
			silent = append(silent, err)
		}
	}
	return formed, silent
}

func (j *Joiner) ask(ctx context.Context) bool {
	servers := maps.Clone(j.peers.Servers(j.store.Get()))
	if j.store.Raft.Load() == nil {
		delete(servers, j.store.Self)
	}
	client := api.NewClient(j.dir.Credentials, servers)
	defer client.Close()
	admission, err := api.Do[api.Admission](ctx, client, api.RouteAdmit, j.request)
	if err != nil {
		j.say(err.Error())
		return false
	} else if admission.Generation < j.leastGeneration {
		j.say("the servers that answer are from before this one's recovery; stop them, and use failoverd recover --from")
		return false
	}
	j.admission = &admission
	j.Logless.Store(false)
	return true
}

func (j *Joiner) say(reason string) {
	if reason != j.said {
		j.said = reason
		j.log.Info("waiting to join", "because", reason)
	}
}

// SettleGeneration returns the generation of the log, which for a new one is the leader's.
func (j *Joiner) SettleGeneration(disk *store.Disk) (model.Generation, error) {
	if j.admission == nil {
		return disk.Generation()
	}
	return j.admission.Generation, disk.SetGeneration(j.admission.Generation)
}

// Finish returns the server's state file once it may grant leases and vote on services.
func (j *Joiner) Finish(ctx context.Context) (lease.Member, error) {
	if j.member != nil {
		return *j.member, nil
	}
	for j.admission == nil && !j.ask(ctx) {
		if !watch.Sleep(ctx, joinRetry, nil) {
			return lease.Member{}, ctx.Err()
		}
	}
	if !watch.Sleep(ctx, j.admission.Wait.Std(), nil) {
		return lease.Member{}, ctx.Err()
	}
	j.log.Info("admitted to the cluster")
	return lease.SaveAdmission(j.dir.StateDir(), j.request.Incarnation, *j.admission)
}
