//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/network"
	"github.com/failoverd/failoverd/internal/lab/proc"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/standin"
)

const crowdLease = 5 * time.Second

// crowd is a lab's three servers with many services, whose nodes are stand-ins:
// each service's primary at home, and its standby in the next region.
type crowd struct {
	cluster
	size int
	// standIns has the process that plays each region's nodes.
	standIns map[model.RegionName]proc.ID

	mu     sync.Mutex
	events []standin.Event
}

// crowdHosts are the hosts of all the primaries and of all the standbys.
var crowdHosts = []lab.Member{lab.DB1, lab.DB2}

func crowdService(i int) model.ServiceName { return model.ServiceName(fmt.Sprintf("service%d", i)) }

func crowdNode(i int, host lab.Member) model.MemberName {
	return model.MemberName(fmt.Sprintf("%s-%s", crowdService(i), host.Name))
}

func crowdRecord(service model.ServiceName) string { return string(service) + "." + lab.Zone }

func crowdTopology(l *lab.Lab, topology string, size int) string {
	const agentPorts, postgresPorts = 20000, 22000
	head, _, _ := strings.Cut(topology, "\nservices:\n")
	text := bytes.NewBufferString(head + "\nservices:\n")
	for i := range size {
		fmt.Fprintf(text, "  %s:\n    home: %s\n    objectives: {rto: 1m, rpo: 30s}\n    failover: {mode: automatic, lease: %s}\n", crowdService(i), lab.Home, crowdLease)
		fmt.Fprintf(text, "    records: [{name: %s, ttl: 5s, target: primary}]\n    database:\n      nodes:\n", crowdRecord(crowdService(i)))
		for _, host := range crowdHosts {
			fmt.Fprintf(text, "        %s: {region: %s, address: %q, postgres: %q, data_dir: /unused/%[1]s}\n",
				crowdNode(i, host), host.Region, l.Address(host, uint16(agentPorts+i)), l.Address(host, uint16(postgresPorts+i)))
		}
	}
	return text.String()
}

// startCrowd starts the servers and the stand-ins. The flags are the stand-ins'.
func startCrowd(b *testing.B, size int, flags ...string) *crowd {
	if err := network.CheckNamespaces(); err != nil {
		b.Skip("skipped:", err)
	}
	program := filepath.Join(filepath.Dir(failoverd), "standin")
	if _, err := os.Stat(program); err != nil {
		if output, err := exec.Command("go", "build", "-tags", "e2e", "-o", program, "./standin").CombinedOutput(); err != nil {
			b.Fatalf("building the stand-ins: %v\n%s", err, output)
		}
	}
	c := &crowd{size: size, standIns: map[model.RegionName]proc.ID{}}
	c.cluster = create(b, lab.Options{Lease: crowdLease, Edit: func(l *lab.Lab, topology string) string { return crowdTopology(l, topology, size) }})
	c.Members = c.Of(lab.Server)
	must.Do(b, c.Start(c.Members...))
	must.Do(b, c.Apply(b.Context()))
	for _, host := range crowdHosts {
		c.play(host, exec.Command(program, flags...))
	}
	return c
}

func (c *crowd) settle() error {
	return c.awaitAll("be protected", func(s summary.ServiceStatus) bool { return s.State == model.Protected })
}

// play starts the stand-ins of one host, and keeps their events.
func (c *crowd) play(host lab.Member, cmd *exec.Cmd) {
	for i := range c.size {
		cmd.Args = append(cmd.Args, c.NodeDir(crowdNode(i, host)))
	}
	// Like a lab's members it has a session of its own, by which Linux may share the processor out.
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setsid: true}
	_, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	must.Do(c.t, inErr, outErr)
	must.Do(c.t, c.At(host.Region, cmd.Start))
	process, _ := proc.Find(cmd.Process.Pid)
	c.standIns[host.Region] = process.ID
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := json.NewDecoder(output); ; {
			var event standin.Event
			if lines.Decode(&event) != nil {
				return
			}
			c.mu.Lock()
			c.events = append(c.events, event)
			c.mu.Unlock()
		}
	})
	c.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		reading.Wait()
		_ = cmd.Wait()
	})
}

// told returns the stand-ins' events so far.
func (c *crowd) told() []standin.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.events)
}

// awaitAll looks only twice a second, since a status of every service is work for the leader.
func (c *crowd) awaitAll(what string, wanted func(summary.ServiceStatus) bool) error {
	return lab.Await(c.t.Context(), patience, "every service to "+what, func(ctx context.Context) error {
		time.Sleep(500 * time.Millisecond)
		status, err := c.client.Status(ctx)
		if err != nil {
			return err
		}
		if others := slices.DeleteFunc(slices.Clone(status.Services), wanted); len(others) > 0 {
			return fmt.Errorf("%d do not; %s is %s: %s", len(others), others[0].Name, others[0].State, others[0].Reason)
		}
		return lab.Unless(!status.Stale && len(status.Services) == c.size, "no leader has them all")
	})
}

func (c *crowd) process(server lab.Member) proc.ID {
	processes, err := c.Processes(server.Part(lab.Server))
	must.Do(c.t, err, lab.Unless(len(processes) > 0, string(server.Name)+" has ended"))
	return processes[0].ID
}

// processorTime is what a process has used so far, in its own code and in the kernel.
func processorTime(t testing.TB, process proc.ID) time.Duration {
	const user, system, tick = 11, 12, 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", process.PID))
	must.Do(t, err)
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var own, kernel int
	_, err = fmt.Sscan(fields[user]+" "+fields[system], &own, &kernel)
	must.Do(t, err)
	return time.Duration(own+kernel) * tick
}

// peakMiB is the most that a process has ever had resident.
func peakMiB(t testing.TB, process proc.ID) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID))
	must.Do(t, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(peak, &kibibytes)
	must.Do(t, err)
	return kibibytes / 1024
}

func (c *crowd) nameServer(server lab.Member) netip.AddrPort { return c.Address(server, lab.DNSPort) }
