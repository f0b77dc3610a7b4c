// Package doctor checks a host and its links for what would keep a server, an agent,
// a proxy or drctl from working there. It changes nothing, and needs no cluster to be running.
package doctor

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// patience is how long anything outside this process gets to answer.
const patience = 5 * time.Second

// Report is what was found.
type Report struct {
	Directory string         `json:"directory"`
	Cluster   string         `json:"cluster,omitempty"`
	Identity  model.Identity `json:"identity,omitzero"`
	// Running is set if the directory's daemon answers at its address.
	Running bool `json:"running"`
	// OK is set unless a finding is a failure.
	OK       bool              `json:"ok"`
	Findings []summary.Finding `json:"findings"`
}

// Count returns how many findings have a level.
func (r Report) Count(level summary.Level) (n int) {
	for _, finding := range r.Findings {
		if finding.Level == level {
			n++
		}
	}
	return n
}

// exam is one look at a directory and its host.
type exam struct {
	findings
	dir nodedir.Dir
	// topology is empty if neither a file nor the directory gives one.
	topology model.Topology
	// proxy is set for a proxy's directory, from the file if there is one.
	proxy   model.Proxy
	running bool
}

// Examine checks the directory at path. Without a topology it leaves out what only that could tell, and says so.
func Examine(ctx context.Context, path string, topology *model.Topology) Report {
	var e exam
	var err error
	if e.dir, err = nodedir.Open(path); err != nil {
		e.fail("directory", "mend that, or copy the whole directory again from where drctl init made it", "%v", err)
	} else {
		e.checkCertificate()
		if e.dir.Proxy != nil {
			e.checkProxyTopology(topology)
			e.checkHost(ctx)
		} else if e.dir.Identity.Role.IsMember() {
			for _, file := range e.dir.DamagedState() {
				e.fail("state", "start the daemon, which sets it aside and has the servers admit it again", "%s is damaged", file)
			}
			e.checkTopology(topology)
			e.checkHost(ctx)
		}
		e.checkLinks(ctx)
	}
	report := Report{Directory: path, Cluster: e.dir.Cluster, Identity: e.dir.Identity, Running: e.running, Findings: e.findings}
	report.OK = report.Count(summary.LevelFailure) == 0
	return report
}

type findings []summary.Finding

func (f *findings) add(level summary.Level, check, fix, format string, args ...any) {
	*f = append(*f, summary.Finding{Check: check, Level: level, Message: fmt.Sprintf(format, args...), Fix: fix})
}

func (f *findings) ok(check, format string, args ...any) {
	f.add(summary.LevelOK, check, "", format, args...)
}

func (f *findings) warn(check, fix, format string, args ...any) {
	f.add(summary.LevelWarning, check, fix, format, args...)
}

func (f *findings) fail(check, fix, format string, args ...any) {
	f.add(summary.LevelFailure, check, fix, format, args...)
}

const (
	fixClock = "keep every host's clock right, as with: timedatectl set-ntp true"
	fixInit  = "run drctl init again, and copy the directory's new files here"
)

func (e *exam) checkCertificate() {
	const check = "certificate"
	// The one in use may be a stopgap that exists only in memory.
	saved, err := e.dir.SavedCredentials()
	if err != nil {
		e.fail(check, fixInit, "%v", err)
		return
	}
	cert, now, role := saved.Certificate(), time.Now(), e.dir.Identity.Role
	until := cert.Expires().UTC().Format(time.DateTime + " UTC")
	switch ahead := cert.Expires().Add(-cert.Lifetime()).Sub(now); {
	case ahead > time.Minute:
		e.fail("clock", fixClock, "by this host's clock, the certificate will be signed only in %s", ahead.Round(time.Second))
	case role.IsMember() && cert.Overdue(now):
		e.warn(check, "check this host's clock; the daemon renews it once it reaches the servers",
			"it was not renewed in time, and its end is %s", until)
	case !role.IsMember() && cert.Due(now):
		e.warn(check, "an admin renews it with: drctl credentials renew "+e.dir.Path, "its end is %s", until)
	default:
		e.ok(check, "%s of cluster %s, valid until %s", e.dir.Identity, e.dir.Cluster, until)
	}
	if left := saved.AuthorityExpires().Sub(now); left < model.AuthorityNotice {
		e.warn(check, fixInit, "the cluster's authority ends at %s", saved.AuthorityExpires().UTC().Format(time.DateOnly))
	}
	if role == model.RoleServer {
		if _, err := e.dir.Signer(); err != nil {
			e.warn(check, fixInit, "this server cannot renew certificates: %v", err)
		}
	}
	if _, err := os.Stat(filepath.Join(e.dir.Path, "ca.key")); err == nil && role != model.RoleAdmin {
		e.warn(check, "remove it: it belongs only in admin's directory",
			"the directory holds ca.key, with which anybody can be impersonated")
	}
}

// checkTopology takes the given topology if the directory was made from it.
func (e *exam) checkTopology(given *model.Topology) {
	const check = "topology"
	name := e.dir.Identity.Name
	if given == nil {
		if saved, found := e.savedTopology(); found {
			e.topology = saved
			e.ok(check, "going by what the cluster last told %s", name)
		} else {
			e.warn(check, "pass the topology file with -f",
				"there is none here, so PostgreSQL, hooks, secrets, repositories and the links to nodes are not checked")
		}
		return
	}
	address, known := given.AgentAddress(name)
	_, node, _ := given.FindNode(name)
	listeners := []model.Address{address, "", node.Health + given.Agents[name].Health}
	if e.dir.Identity.Role == model.RoleServer {
		var server model.Server
		server, known = given.Servers[name]
		listeners = []model.Address{server.Address, server.DNS, server.Health}
	}
	if !e.isIn(*given, known) {
		return
	}
	if slices.Equal(listeners, []model.Address{e.dir.Address, e.dir.DNS, e.dir.Health}) {
		e.checkServers(*given)
	} else {
		e.fail(check, fixInit, "the file gives %s other addresses than its directory does", name)
	}
	e.topology = *given
}

// isIn reports whether a file is of the directory's cluster, and knows its member.
func (e *exam) isIn(given model.Topology, known bool) bool {
	if given.Cluster != e.dir.Cluster {
		e.fail("topology", "pass this cluster's file with -f", "the file is of cluster %s, and the directory of %s",
			given.Cluster, e.dir.Cluster)
		return false
	} else if !known {
		e.fail("topology", "add it to the file, or use another directory", "the file has no %s %s", e.dir.Identity.Role, e.dir.Identity.Name)
	}
	return known
}

func (e *exam) checkServers(given model.Topology) {
	if maps.Equal(given.ServerAddresses(), e.dir.Servers) {
		e.ok("topology", "the directory matches the file")
	} else {
		e.warn("topology", fixInit, "the file has other servers than the directory does")
	}
}

// savedTopology is the part of it that an agent which has run keeps on disk.
func (e *exam) savedTopology() (model.Topology, bool) {
	a, found, err := durable.Load[model.Assignment](filepath.Join(e.dir.StateDir(), nodedir.AssignmentFile), nodedir.AssignmentFormat)
	if err != nil && len(e.dir.DamagedState()) == 0 {
		e.fail("directory", "put back the right owner, release or copy of the file", "%v", err)
	}
	service := model.Service{Database: &a.Database, Failover: a.Failover}
	topology := model.Topology{Cluster: e.dir.Cluster}
	if a.Archiving != nil {
		service.Backup, topology.Repositories = &a.Archiving.Spec.Backup, a.Archiving.Spec.Repositories
	}
	topology.Services = map[model.ServiceName]model.Service{a.Service: service}
	return topology, found && err == nil
}

// services are those that the directory's member works for.
func (e *exam) services() []model.ServiceName {
	name := e.dir.Identity.Name
	return slices.DeleteFunc(e.topology.ServiceNames(), func(service model.ServiceName) bool {
		spec := e.topology.Services[service]
		_, isNode := spec.Nodes()[name]
		return e.dir.Identity.Role == model.RoleAgent && !isNode && (spec.Backup == nil || spec.Backup.Verify.Node != name)
	})
}
