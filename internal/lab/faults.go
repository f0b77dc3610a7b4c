package lab

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab/network"
	"github.com/failoverd/failoverd/internal/lab/proc"
)

const endTimeout = 30 * time.Second

// Freeze stops the parts' processes where they are. Their sockets stay open and
// say nothing.
func (l *Lab) Freeze(parts ...Part) error {
	_, err := l.freeze(parts)
	return err
}

// freeze looks again until it finds no process that was forked meanwhile.
func (l *Lab) freeze(parts []Part) (proc.Table, error) {
	var frozen proc.Table
	for range 100 {
		processes, err := l.Processes(parts...)
		if err != nil {
			return frozen, err
		}
		fresh := processes.Where(func(p proc.Process) bool { return !frozen.Has(p.PID) })
		if len(fresh) == 0 {
			return frozen, nil
		}
		frozen = append(frozen, fresh...)
		if err := fresh.Signal(syscall.SIGSTOP); err != nil {
			return frozen, err
		}
	}
	return frozen, errors.New("processes start faster than they can be frozen")
}

// Thaw lets frozen processes go on.
func (l *Lab) Thaw(parts ...Part) error {
	processes, err := l.Processes(parts...)
	return errors.Join(err, processes.Signal(syscall.SIGCONT))
}

// Kill ends the parts' processes, all as if at one moment, and waits for that.
func (l *Lab) Kill(parts ...Part) error {
	processes, err := l.freeze(parts)
	// Children go first, because the end of a parent can wake them.
	slices.Reverse(processes)
	if err := errors.Join(err, processes.Signal(syscall.SIGKILL), awaitEnd(processes)); err != nil {
		return err
	}
	for _, part := range parts {
		if part.Kind == Postgres {
			releaseSharedMemory(l.DataDir(part.Member))
		}
	}
	return nil
}

// Terminate asks a member's own process to end, as a service manager would, and
// waits for that.
func (l *Lab) Terminate(m Member) error {
	processes, err := l.Processes(m.Part(m.Kind))
	if err != nil || len(processes) == 0 {
		return err
	}
	return errors.Join(processes[0].Signal(syscall.SIGTERM), awaitEnd(processes[:1]))
}

func awaitEnd(processes proc.Table) error {
	return Await(context.Background(), endTimeout, "processes to end", func(context.Context) error {
		return Unless(!slices.ContainsFunc(processes, proc.Process.Alive), "some are still there")
	})
}

// KillRegion makes a region fall silent for good, and returns when that began.
//
// The kernel resets the connections of a killed process, which a dead region
// could not do and which would tell the others early. So the processes are
// killed only behind a partition. On loopback they stay frozen.
func (l *Lab) KillRegion(region model.RegionName) (time.Time, error) {
	parts := Parts(l.In(region)...)
	processes, err := l.Processes(parts...)
	began := time.Now()
	if err := errors.Join(err, processes.Signal(syscall.SIGSTOP), l.Freeze(parts...)); err != nil || !l.Network.Isolated() {
		return began, err
	}
	if err := l.Partition(region); err != nil {
		return began, err
	}
	return began, l.Kill(parts...)
}

// RestartRegion reboots a region's hosts and joins it to the network again.
func (l *Lab) RestartRegion(region model.RegionName) error {
	if err := errors.Join(l.Kill(Parts(l.In(region)...)...), l.Heal(region)); err != nil {
		return err
	}
	return l.Start(l.In(region)...)
}

// Partition cuts a region off from all else. It goes on working inside.
func (l *Lab) Partition(region model.RegionName) error { return l.Network.Partition(site(region)) }

// Cut drops what goes in a direction between a region and its peers, or all else
// if none is given.
func (l *Lab) Cut(region model.RegionName, direction network.Direction, peers ...model.RegionName) error {
	var sites []network.Site
	for _, peer := range peers {
		sites = append(sites, site(peer))
	}
	return l.Network.Cut(site(region), direction, sites...)
}

// Heal ends a region's partition or cut.
func (l *Lab) Heal(region model.RegionName) error { return l.Network.Heal(site(region)) }
