// Package lab runs a real three-region cluster on one machine, and breaks it.
//
// A lab is a directory and the processes that were started from it. Any process
// of the same user can [Open] the directory and act on the lab.
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/lab/network"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// LeaderPlace says where the Raft leader is when a lab has booted.
type LeaderPlace int

// The places of the leader.
const (
	LeaderAnywhere LeaderPlace = iota
	LeaderAtHome
	LeaderAway
)

// Options describe a lab. Only the programs are required.
type Options struct {
	// Failoverd and Drctl are the programs to run.
	Failoverd, Drctl string
	// Postgres is the directory of PostgreSQL's programs. It is looked for if empty.
	Postgres string
	// Dir must not exist. It defaults to a new temporary directory.
	Dir string
	// Namespaces, which need root, make partitions possible.
	Namespaces bool
	// RoundTrip is the time there and back between any two regions, and Loss the
	// percentage of packets dropped each way. Either brings Namespaces along, and
	// neither applies to [Outside].
	RoundTrip time.Duration
	Loss      int
	// Disks, which need root, give each server and node a small tmpfs that can be filled.
	Disks bool
	// Detach lets the lab outlive this process.
	Detach bool
	Leader LeaderPlace
	// SecondStandby adds db3 to the standby's region.
	SecondStandby bool
	// TwoRegions moves s3 to the home region. The service is then degraded at best.
	TwoRegions bool
	// LocalStandby adds db4 to the home region.
	LocalStandby bool
	// Strategy defaults to warm-standby. With one that is dark, the standby's
	// application serves only once it is scaled. Backup-restore brings Backups along.
	Strategy model.Strategy
	// Durability is left out of the topology file if it is empty.
	Durability model.Durability
	// Backups backs the service up to [Repositories]. The topology file then ends
	// with the keys of the service's backup section.
	Backups bool
	// Drills adds one of each depth.
	Drills bool
	// Tester adds an agent with no database.
	Tester bool
	// Proxy adds [Web].
	Proxy bool

	// Mode defaults to automatic, the lease to 5 s, the RPO to 30 s, and the
	// rest to the product's own defaults.
	Mode                                model.FailoverMode
	Lease, RPO, Cooldown, RestartBudget time.Duration
	// DaemonFlags are passed to every server and agent.
	DaemonFlags []string
	// Edit changes the topology file, which ends with the keys of [Service].
	Edit func(l *Lab, topology string) string
	// Hooks are scripts for every server's and node's hooks directory, by name.
	Hooks map[string]string
}

const (
	labFile   = "lab.json"
	labFormat = 1
)

// description is the content of the lab file.
type description struct {
	Network  network.Network `json:"network"`
	Members  []Member        `json:"members"`
	Lease    model.Duration  `json:"lease_seconds"`
	Postgres string          `json:"postgres_bin_dir"`
	// Account runs the daemons. It is nil when that is the lab's own user.
	Account  *account       `json:"account,omitempty"`
	Disks    bool           `json:"disks,omitempty"`
	Detach   bool           `json:"detach"`
	Strategy model.Strategy `json:"strategy,omitempty"`
}

// Lab is a cluster on this machine.
type Lab struct {
	Dir string
	// Superuser and Database are set by a test that makes a database of its own with
	// other names, for [Lab.SQL] and the writers.
	Superuser, Database string
	description
	leader      LeaderPlace
	daemonFlags []string
	// children counts the processes that this process has yet to reap.
	children sync.WaitGroup
}

// Up creates a lab and boots it. After an error nothing of it is left.
func Up(ctx context.Context, options Options) (*Lab, error) {
	l, err := Create(options)
	if err != nil {
		return nil, err
	}
	if err := l.Boot(ctx); err != nil {
		if ctx.Err() == nil {
			err = fmt.Errorf("%w\n%s", err, l.LogTails(5))
		}
		return nil, errors.Join(err, l.Down())
	}
	return l, nil
}

// Create makes a lab's network and files, and starts nothing.
func Create(options Options) (*Lab, error) {
	if err := CheckSystem(); err != nil {
		return nil, err
	}
	options.Mode = cmp.Or(options.Mode, model.Automatic)
	options.Backups = options.Backups || options.Strategy == model.BackupRestore
	options.Lease = cmp.Or(options.Lease, 5*time.Second)
	options.RPO = cmp.Or(options.RPO, max(30*time.Second, 2*options.Lease))

	described, err := describe(options)
	if err != nil {
		return nil, err
	}
	dir, err := makeDir(options.Dir)
	if err != nil {
		return nil, err
	}
	l := &Lab{Dir: dir, description: described, leader: options.Leader, daemonFlags: options.DaemonFlags}
	// The lab file comes first, so that even a half-made lab can be taken down.
	err = durable.Save(l.path(labFile), labFormat, described)
	if err == nil {
		err = l.writeFiles(options)
	}
	if err == nil {
		err = l.createNetwork(options.Loss)
	}
	if err != nil {
		return nil, errors.Join(err, l.Down())
	}
	return l, nil
}

// CheckSystem fails on a system that cannot run a lab.
func CheckSystem() error {
	if runtime.GOOS != "linux" {
		return fmt.Errorf("the lab needs Linux, as failoverd does, and this is %s; run it in a Linux virtual machine", runtime.GOOS)
	}
	return nil
}

func describe(options Options) (d description, err error) {
	d = description{Members: members(options), Lease: model.Duration(options.Lease), Disks: options.Disks,
		Detach: options.Detach, Strategy: options.Strategy}
	if d.Postgres, err = pgbin.FindBinDir(options.Postgres); err != nil {
		return d, err
	}
	if d.Postgres, err = filepath.Abs(d.Postgres); err != nil {
		return d, err
	}
	if d.Account, err = daemonAccount(); err != nil {
		return d, err
	}
	if options.Namespaces || options.RoundTrip != 0 || options.Loss != 0 {
		d.Network = network.Namespaces()
		d.Network.RoundTrip = options.RoundTrip
		return d, network.CheckNamespaces()
	}
	d.Network, err = network.Loopback(ServerPort)
	return d, err
}

// Open returns the lab in a directory.
func Open(dir string) (*Lab, error) {
	if err := CheckSystem(); err != nil {
		return nil, err
	}
	missing := fmt.Errorf("there is no lab in %s; start one with: drctl lab up", dir)
	dir, err := realPath(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, missing
	} else if err != nil {
		return nil, err
	}
	// The lab's files say what to run and what to kill.
	if err := checkOwner(dir); err != nil {
		return nil, err
	}
	described, found, err := durable.Load[description](filepath.Join(dir, labFile), labFormat)
	if err != nil {
		return nil, err
	} else if !found {
		return nil, missing
	}
	return &Lab{Dir: dir, description: described}, nil
}

// Halt ends every process of the lab and removes its network. The files stay.
func (l *Lab) Halt() error {
	if err := l.Kill(append(l.AllParts(), Parts(relay)...)...); err != nil {
		return err
	}
	l.children.Wait()
	return l.Network.Remove()
}

// Down leaves nothing of the lab. If it cannot halt the lab, the files stay for
// another try.
func (l *Lab) Down() error {
	if err := l.Halt(); err != nil {
		return fmt.Errorf("taking down the lab in %s: %w", l.Dir, err)
	}
	if err := l.removeDisks(); err != nil {
		return err
	}
	return os.RemoveAll(l.Dir)
}

// relay delays the packets of a lab that has a round trip. It is in no region,
// so no fault touches it.
var relay = Member{Name: "relay", Kind: "relay", Region: Outside}

// createNetwork makes the network, and returns once it carries packets.
func (l *Lab) createNetwork(loss int) error {
	if err := l.Network.Create(); err != nil {
		return err
	}
	if loss != 0 {
		if err := l.Network.SetLoss(loss); err != nil {
			return err
		}
	}
	if l.Network.RoundTrip == 0 {
		return nil
	}
	cmd := l.command(context.Background(), l.drctl(), "lab", "relay", "--lab", l.Dir)
	cmd.SysProcAttr = l.attributes(nil)
	if err := l.launch(relay, cmd); err != nil {
		return err
	}
	if err := Await(context.Background(), 10*time.Second, "the relay", l.Network.CheckPaths); err != nil {
		return fmt.Errorf("%w\n%s", err, logTail(l.LogFile(relay), 5))
	}
	return nil
}
