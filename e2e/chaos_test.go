//go:build e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

var (
	chaosFaults = flag.Int("chaos.faults", 0, "how many faults TestChaos puts on its cluster; 0 skips it")
	chaosSeed   = flag.Uint64("chaos.seed", 0, "chooses the faults, their targets and their lengths; 0 picks one")
	chaosFrom   = flag.Int("chaos.from", 1, "the number of the first fault, to replay the end of a run")
	chaosOnly   = flag.String("chaos.only", "", "a regular expression for the names of the faults to use")
)

const chaosLease = 2 * time.Second

// chaos is one long-lived cluster and its clients.
type chaos struct {
	cluster
	durability model.Durability
	seed       uint64
	// random is new for each fault, so that its choices depend on no earlier one.
	random *rand.Rand
	audit  *audit
	// primary is as it was when the cluster was last protected.
	primary lab.Member
	// restarts counts the daemons that ended by themselves.
	restarts int
	// removed is the MiB that tidying freed.
	removed  float64
	keptDirs int
}

func TestChaos(t *testing.T) {
	if *chaosFaults == 0 {
		t.Skip("skipped: make chaos runs this test")
	}
	needNamespaces(t)
	seed := *chaosSeed
	if seed == 0 {
		seed = rand.Uint64N(1e6) + 1
	}
	c := start(t, lab.Options{
		Postgres: withSmallSegments(t), RoundTrip: farApart, Disks: true, Proxy: true, Durability: model.Sync,
		Lease: chaosLease, Cooldown: time.Second, RestartBudget: shortLease,
		Edit: func(_ *lab.Lab, topology string) string {
			return strings.Replace(topology, "parameters: {", "parameters: {wal_keep_size: 2MB, min_wal_size: 2MB, max_wal_size: 8MB, ", 1)
		},
	})
	x := &chaos{cluster: c, durability: model.Sync, seed: seed, audit: c.startAudit()}
	x.say("seed %d", seed)
	x.run(t)
}

// withSmallSegments returns PostgreSQL's programs, with an initdb that makes WAL
// segments of 1 MiB. Copying those of 16 MiB across the relay would be most of a run.
func withSmallSegments(t *testing.T) string {
	installed, err := pgbin.FindBinDir("")
	must.Do(t, err)
	dir, err := os.MkdirTemp("", "failoverd-postgres-")
	must.Do(t, err)
	t.Cleanup(func() { must.Do(t, os.RemoveAll(dir)) })
	script := fmt.Sprintf("#!/bin/sh\nexec %q --wal-segsize=1 \"$@\"\n", filepath.Join(installed, "initdb"))
	programs, err := os.ReadDir(installed)
	must.Do(t, err, os.Chmod(dir, 0o755), os.WriteFile(filepath.Join(dir, "initdb"), []byte(script), 0o755))
	for _, program := range programs {
		if name := program.Name(); name != "initdb" {
			must.Do(t, os.Symlink(filepath.Join(installed, name), filepath.Join(dir, name)))
		}
	}
	return dir
}

func (x *chaos) say(format string, args ...any) {
	fmt.Printf("%s %-5s %s\n", time.Now().UTC().Format(time.TimeOnly), x.durability, fmt.Sprintf(format, args...))
}

// deal shuffles every kind of fault, again and again, so that none is left out by
// chance. The rounds take turns with each durability.
func (x *chaos) deal() (faults []fault) {
	only, err := regexp.Compile(*chaosOnly)
	must.Do(x.t, err)
	deck := slices.DeleteFunc(faultKinds(), func(f fault) bool { return !only.MatchString(f.name) })
	must.Do(x.t, lab.Unless(len(deck) > 0, "-chaos.only matches no fault"))
	random := rand.New(rand.NewPCG(x.seed, 0))
	for round := 0; len(faults) < *chaosFaults; round++ {
		random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for _, f := range deck {
			f.durability = []model.Durability{model.Sync, model.Async}[round%2]
			faults = append(faults, f)
		}
	}
	return faults[:*chaosFaults]
}

// run makes each fault a subtest, so that one that fails does not end the rest.
func (x *chaos) run(t *testing.T) {
	var growth growth
	var recoveries []time.Duration
	started, epoch, failed := time.Now(), x.awaitProtection().Epoch, 0
	for i, f := range x.deal()[*chaosFrom-1:] {
		number := *chaosFrom + i
		if f.durability != x.durability {
			x.applyEdited("durability: "+string(x.durability), "durability: "+string(f.durability))
			x.durability = f.durability
			x.awaitProtection()
		}
		x.say("%3d %s", number, f.name)
		x.random = rand.New(rand.NewPCG(x.seed, uint64(number)))
		passed := t.Run(fmt.Sprint(number), func(t *testing.T) {
			x.cluster, x.audit.cluster = x.in(t), x.in(t)
			recoveries = append(recoveries, x.endure(f))
			growth.sample(x.cluster, number)
			x.tidy()
		})
		if x.cluster, x.audit.cluster = x.in(t), x.in(t); !passed {
			failed++
			x.say("    FAILED; replay with -chaos.seed %d -chaos.from %d\n%s", x.seed, number, x.LogTails(30))
			x.rebootAll()
		}
	}
	must.Do(t, lab.Unless(len(recoveries) > 0, "the cluster recovered from no fault"))
	slices.Sort(recoveries)
	x.say("%d faults in %s, %d failed, %d new epochs; protected again after a median of %.1f s and at worst %.1f s; %d daemons ended by themselves",
		*chaosFaults-*chaosFrom+1, time.Since(started).Round(time.Second), failed, x.service().Epoch-epoch,
		recoveries[len(recoveries)/2].Seconds(), recoveries[len(recoveries)-1].Seconds(), x.restarts)
	x.say("%s", x.audit.proxied.close(x.cluster))
	x.say("%s", x.audit.close())
	growth.requireFlat(x)
}

// endure returns the time from the fault's end to protection.
func (x *chaos) endure(f fault) time.Duration {
	length, outlast := x.between(chaosLease/4, 3*chaosLease/2), x.random.IntN(3) == 0
	began, from := time.Now(), x.primary
	mend := f.strike(x)
	time.Sleep(length)
	if outlast && f.survivable {
		x.audit.awaitService("while the fault lasts")
	}
	must.Do(x.t, mend())
	mended := time.Now()
	service := x.awaitProtection()
	recovery := time.Since(mended)
	x.say("    lasted %.1f s; protected %.1f s later; %s to %s, epoch %d; %s",
		mended.Sub(began).Seconds(), recovery.Seconds(), from.Name, x.primary.Name, service.Epoch, x.audit.check(x.primary, x.durability))
	return recovery
}

// rebootAll clears away whatever a failed fault has left.
func (x *chaos) rebootAll() {
	x.killHosts(x.targets()...)
	for _, m := range x.targets() {
		must.Do(x.t, x.FreeDisk(m), x.Heal(m.Region))
	}
	must.Do(x.t, x.Start(x.Members...))
	x.awaitProtection()
}

func (x *chaos) between(shortest, longest time.Duration) time.Duration {
	return shortest + time.Duration(x.random.Int64N(int64(longest-shortest)))
}

// awaitProtection returns once every server calls the service protected and
// clients are served. Meanwhile it starts what has ended, as a service manager would.
func (x *chaos) awaitProtection() (service summary.ServiceStatus) {
	var clients []*api.Client
	for _, server := range x.Of(lab.Server) {
		client, err := x.Client(server)
		must.Do(x.t, err)
		defer client.Close()
		clients = append(clients, client)
	}
	x.audit.forgetService()
	must.Do(x.t, lab.Await(x.t.Context(), patience, "protection", func(ctx context.Context) error {
		time.Sleep(farApart)
		x.restartEnded()
		for _, client := range clients {
			ping, err := api.Do[api.Ping](ctx, client, api.RoutePing, api.Empty{})
			if err != nil || !ping.Current {
				return fmt.Errorf("a server is not up to date: %w", err)
			}
		}
		status, err := x.client.Status(ctx)
		if err != nil {
			return err
		}
		service = status.Services[0]
		whole := !status.Stale && !slices.ContainsFunc(status.Servers, func(s api.ServerStatus) bool { return !s.Up || !s.Voter })
		lossless := slices.ContainsFunc(service.Nodes, func(n summary.NodeStatus) bool { return n.Lossless })
		if !whole || service.State != model.Protected || lossless != x.durability.Waits() {
			return fmt.Errorf("it is %s: %s; nodes %+v; servers %+v", service.State, service.Reason, service.Nodes, status.Servers)
		}
		x.primary, _ = x.Member(service.Primary.Node)
		return x.audit.served(x.primary)
	}))
	return service
}

func (x *chaos) restartEnded() {
	for _, m := range x.Members {
		if x.Ended(m) {
			equal(x.t, "the proxy has ended", m == lab.Web, false)
			x.restarts++
			x.say("    %s has ended by itself", m.Name)
			must.Do(x.t, x.Start(m))
			time.Sleep(time.Second) // as a service manager would
		}
	}
}
