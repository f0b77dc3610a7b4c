package rescue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/durable"
	"github.com/failoverd/failoverd/internal/platform/textfile"
	"github.com/failoverd/failoverd/internal/server/store"
)

// maxSaved is far more than any state.
const maxSaved = 256 << 20

// Recover makes a stopped server the only one. Its state is its own, or that in
// a file from drctl state save, brought up to date from the agents that answer.
func Recover(ctx context.Context, dir nodedir.Dir, file string, console Console) error {
	if dir.Identity.Role != model.RoleServer {
		return fmt.Errorf("%s is the directory of %s, not of a server", dir.Path, dir.Identity)
	}
	quiet := slog.New(slog.DiscardHandler)
	// The open store keeps the server from starting meanwhile.
	old, err := store.OpenDisk(dir.StateDir(), quiet)
	if err != nil {
		return err
	}
	defer old.Close()
	known, err := knownState(old, file)
	if err != nil {
		return err
	}
	name := dir.Identity.Name
	self, listed := known.Topology.Servers[name]
	if known.Topology.Cluster != dir.Cluster || !listed || self.Address != dir.Address {
		return fmt.Errorf("the state has no server %s at %s of a cluster %q, which the agents would know", name, dir.Address, dir.Cluster)
	}
	others := known.Topology.ServerAddresses()
	delete(others, name)
	pings := askAll[api.Ping](ctx, dir, model.RoleServer, others, api.RoutePing)
	if err := requireNoLeader(pings); err != nil {
		return err
	} else if len(pings) > 0 {
		return fmt.Errorf("stop every other server first; these answer: %s", state.List(slices.Sorted(maps.Keys(pings))))
	}
	witnesses, silent := survey(ctx, dir, known)
	next, err := commands.Recover(known, name, self, witnesses, time.Now())
	if err != nil {
		return err
	}
	fmt.Fprintf(console.Out, "%s will be the only server. Agents that answer: %s.\n", name, state.List(slices.Sorted(maps.Keys(witnesses))))
	if off := append(slices.Sorted(maps.Keys(others)), silent...); len(off) > 0 {
		fmt.Fprintln(console.Out, "The rest must be off, and stay off until they can reach this server: if they only\n"+
			"seem so, there can be two primaries.")
		if err := console.swear(off); err != nil {
			return err
		}
	}
	if err := install(dir, next, quiet); err != nil {
		return err
	}
	fmt.Fprintf(console.Out, "Recovered, with automation paused. Next:\n  failoverd server --dir %s   # or start its systemd unit\n",
		dir.Path)
	for _, service := range next.Topology.ServiceNames() {
		if holder := next.Service(service).Holder; slices.Contains(silent, holder) {
			fmt.Fprintf(console.Out, "  drctl failover %s --accept-data-loss\n", service)
		}
	}
	fmt.Fprintln(console.Out, "  drctl apply -f failoverd.yaml   # when there are servers to add\n  drctl resume")
	return nil
}

func knownState(disk *store.Disk, file string) (*state.State, error) {
	if file == "" {
		known, err := disk.Replay()
		if err == nil && known.TopologyVersion == 0 {
			err = errors.New("this server has no state; recover on one that has, or pass --from with a file from drctl state save")
		}
		return known, err
	}
	if info, err := os.Stat(file); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > maxSaved {
		return nil, fmt.Errorf("%s is not a file of at most %d MiB, so drctl state save did not write it", file, maxSaved>>20)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	known, err := commands.DecodeSnapshot([]byte(textfile.Decode(data)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return known, nil
}

// survey asks every node of the state, and those that only the others know of. It also returns the silent ones.
func survey(ctx context.Context, dir nodedir.Dir, known *state.State) (map[model.MemberName]model.AgentState, []model.MemberName) {
	var witnesses map[model.MemberName]model.AgentState
	nodes := map[model.MemberName]model.Address{}
	add := func(more map[model.MemberName]model.Node) {
		for name, node := range more {
			nodes[name] = node.Address
		}
	}
	for _, service := range known.Topology.Services {
		add(service.Nodes())
	}
	for asked := -1; asked < len(nodes); {
		asked, witnesses = len(nodes), askAll[model.AgentState](ctx, dir, model.RoleAgent, nodes, api.RouteNodeAssignment)
		for _, witness := range witnesses {
			if witness.Assignment.Version > known.Index {
				add(witness.Assignment.Database.Nodes)
			}
		}
	}
	answered := func(name model.MemberName) bool { return witnesses[name].Incarnation != "" }
	return witnesses, slices.DeleteFunc(slices.Sorted(maps.Keys(nodes)), answered)
}

// install builds a new state directory and keeps the old one beside it. With no
// state file the server is admitted again, and so waits out any lease.
func install(dir nodedir.Dir, next *state.State, log *slog.Logger) error {
	fresh, err := os.MkdirTemp(dir.Path, "state.new-")
	if err != nil {
		return err
	}
	disk, err := store.OpenDisk(fresh, log)
	if err != nil {
		return err
	}
	if err := errors.Join(disk.Seed(next, dir.Identity.Name, dir.Address), disk.Close(),
		durable.SyncDir(filepath.Join(fresh, "raft")), durable.SyncDir(fresh)); err != nil {
		return err
	}
	if err := os.Rename(dir.StateDir(), dir.StateDir()+".kept-"+time.Now().UTC().Format("20060102-150405")); err != nil {
		return err
	}
	if err := os.Rename(fresh, dir.StateDir()); err != nil {
		return err
	}
	return durable.SyncDir(dir.Path)
}
