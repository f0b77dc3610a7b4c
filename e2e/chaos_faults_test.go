//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/network"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// mend takes a fault away, and starts what it ended.
type mend func() error

type fault struct {
	name   string
	strike func(*chaos) mend
	// survivable is set if clients must be served again even while it lasts.
	survivable bool
	durability model.Durability
}

func (x *chaos) standby() lab.Member {
	return slices.DeleteFunc(x.Of(lab.Agent), func(m lab.Member) bool { return m == x.primary })[0]
}

// targets leaves out the proxy, which is in no region: its answers are judged, so it must live to give them.
func (x *chaos) targets() []lab.Member {
	return slices.DeleteFunc(slices.Clone(x.Members), func(m lab.Member) bool { return m == lab.Web })
}

func (x *chaos) leader() lab.Member {
	leader, err := x.Leader(x.t.Context())
	must.Do(x.t, err)
	return leader
}

func pick[T any](x *chaos, choices ...T) T { return choices[x.random.IntN(len(choices))] }

// faultKinds names its targets by their roles, which move from host to host.
func faultKinds() (kinds []fault) {
	survivable := func(name string, strike func(*chaos) mend) {
		kinds = append(kinds, fault{name: name, strike: strike, survivable: true})
	}
	for _, region := range []struct {
		name string
		of   func(*chaos) model.RegionName
	}{
		{"the primary's region", func(x *chaos) model.RegionName { return x.primary.Region }},
		{"the standby's region", func(x *chaos) model.RegionName { return x.standby().Region }},
		{"the witness region", func(*chaos) model.RegionName { return lab.Witness }},
	} {
		survivable("kill "+region.name, func(x *chaos) mend { return x.loseRegion(region.of(x)) })
		survivable("freeze "+region.name, func(x *chaos) mend { return x.freeze(lab.Parts(x.In(region.of(x))...)...) })
		survivable("partition "+region.name, func(x *chaos) mend { return x.cut(region.of(x), network.BothWays) })
		survivable("partition one way "+region.name, func(x *chaos) mend { return x.cut(region.of(x), pick(x, network.Inbound, network.Outbound)) })
		kinds = append(kinds, fault{name: "flap " + region.name, strike: func(x *chaos) mend { return x.flap(region.of(x)) }})
	}
	survivable("partition the two databases' regions from each other", func(x *chaos) mend {
		return x.cut(x.primary.Region, network.BothWays, x.standby().Region)
	})
	survivable("partition the primary's region from the witness", func(x *chaos) mend { return x.cut(x.primary.Region, network.BothWays, lab.Witness) })
	for _, kind := range []lab.Kind{lab.Agent, lab.Guard, lab.Postgres} {
		survivable(fmt.Sprintf("freeze the primary's %s", kind), func(x *chaos) mend { return x.freeze(x.primary.Part(kind)) })
		survivable(fmt.Sprintf("freeze the standby's %s", kind), func(x *chaos) mend { return x.freeze(x.standby().Part(kind)) })
	}
	survivable("freeze the leader", func(x *chaos) mend { return x.freeze(x.leader().Part(lab.Server)) })
	survivable("kill one process of the primary", func(x *chaos) mend {
		must.Do(x.t, x.Kill(pick(x, lab.Parts(x.primary)...)))
		return func() error { return x.Start(x.primary) }
	})
	survivable("fill the primary's disk", func(x *chaos) mend { return x.fill(x.primary) })
	survivable("fill the standby's disk", func(x *chaos) mend { return x.fill(x.standby()) })
	survivable("fill a server's disk", func(x *chaos) mend { return x.fill(pick(x, x.leader(), pick(x, x.Of(lab.Server)...))) })
	survivable("damage a Raft store", func(x *chaos) mend { return x.damageRaft(pick(x, x.Of(lab.Server)...)) })
	return append(kinds,
		fault{name: "lose the leader during a failover", strike: func(x *chaos) mend {
			return x.duringFailover(func(leader lab.Member) mend { return x.cutPower(leader) })
		}},
		fault{name: "lose the target during a failover", strike: func(x *chaos) mend {
			return x.duringFailover(func(lab.Member) mend { return x.cutPower(x.standby()) })
		}},
		fault{name: "cut the target off during a failover", strike: func(x *chaos) mend {
			return x.duringFailover(func(lab.Member) mend { return x.cut(x.standby().Region, network.BothWays) })
		}},
		fault{name: "cut the power of everything", strike: func(x *chaos) mend { return x.cutPower(x.targets()...) }},
	)
}

// loseRegion cuts the power behind a partition, so that no connection is reset.
func (x *chaos) loseRegion(region model.RegionName) mend {
	must.Do(x.t, x.Freeze(lab.Parts(x.In(region)...)...), x.Partition(region), x.Kill(lab.Parts(x.In(region)...)...))
	return func() error { return x.RestartRegion(region) }
}

// cutPower stops every process and then kills them all. What they wrote and did not sync survives.
func (x *chaos) cutPower(members ...lab.Member) mend {
	x.killHosts(members...)
	return func() error { return x.Start(members...) }
}

func (x *chaos) freeze(parts ...lab.Part) mend {
	must.Do(x.t, x.Freeze(parts...))
	return func() error { return x.Thaw(parts...) }
}

func (x *chaos) cut(region model.RegionName, direction network.Direction, peers ...model.RegionName) mend {
	must.Do(x.t, x.Cut(region, direction, peers...))
	return func() error { return x.Heal(region) }
}

// flap cuts a region off three times, for up to a little more than a lease, and only briefly lets it back.
func (x *chaos) flap(region model.RegionName) mend {
	for range 2 {
		heal := x.cut(region, network.BothWays)
		time.Sleep(x.between(x.Lease.Std()/10, 6*x.Lease.Std()/5))
		must.Do(x.t, heal())
		time.Sleep(x.between(farApart, x.Lease.Std()/3))
	}
	return x.cut(region, network.BothWays)
}

// fill keeps a disk full, and sees to it that its owner needs room: PostgreSQL
// for new segments of WAL, and a server for entries of Raft.
func (x *chaos) fill(m lab.Member) mend {
	must.Do(x.t, x.FillDisk(m))
	ctx, cancel := context.WithCancel(x.t.Context())
	var filling sync.WaitGroup
	var err error
	filling.Go(func() {
		for err == nil && watch.Sleep(ctx, 100*time.Millisecond, nil) {
			err = x.FillDisk(m)
		}
	})
	x.t.Cleanup(filling.Wait)
	switchWAL := func(times int) error {
		_, err := x.SQL(ctx, x.primary, fmt.Sprintf("select pg_logical_emit_message(false, '', ''), pg_switch_wal() from generate_series(1, %d)", times))
		return err
	}
	switch {
	case m == x.primary:
		must.Do(x.t, lab.Unless(switchWAL(64) != nil, "the primary found room for its WAL"))
	case m.Kind == lab.Agent:
		must.Do(x.t, switchWAL(12))
	default:
		// These may fail, which is the point.
		x.drctl("pause", "orders", "--yes", "--reason", strings.Repeat("x", 200))
		x.drctl("resume", "orders", "--yes")
	}
	return func() error {
		cancel()
		filling.Wait()
		err = errors.Join(err, x.FreeDisk(m))
		if m.Kind == lab.Server {
			x.restartEnded()
			x.await("automation to be resumed", func(context.Context) error {
				r := x.drctl("resume", "orders", "--yes")
				return lab.Unless(r.code == exitDone, r.stderr)
			})
		}
		return err
	}
}

// duringFailover cuts the primary's power, and strikes again at a random moment of the run.
func (x *chaos) duringFailover(second func(leader lab.Member) mend) mend {
	leader, delay := x.leader(), x.between(0, time.Second)
	var before model.RunID
	if runs := x.runs(); len(runs) > 0 {
		before = runs[0].ID
	}
	first := x.cutPower(x.primary)
	x.await("a failover to begin", func(ctx context.Context) error {
		runs, err := x.client.Runs(ctx, "")
		return errors.Join(err, lab.Unless(len(runs) > 0 && runs[0].ID > before, "none has"))
	})
	time.Sleep(delay)
	then := second(leader)
	return func() error { return errors.Join(then(), first()) }
}
