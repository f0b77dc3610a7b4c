// Package support gathers what somebody else needs to understand a cluster's trouble, and nothing secret.
//
// All that it writes has been decoded into this release's types and has passed [redact], or is a log that [logs.Read] has cut down.
package support

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/url"
	"path"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/logs"
	"github.com/failoverd/failoverd/internal/platform/version"
	"github.com/failoverd/failoverd/internal/ui/doctor"
)

const (
	// patience bounds the whole gathering, and memberPatience a question to one member.
	patience, memberPatience = time.Minute, 5 * time.Second
	reportPeriod             = 30 * 24 * time.Hour
)

// Manifest says what a bundle holds.
type Manifest struct {
	Created time.Time    `json:"created"`
	Drctl   version.Info `json:"drctl"`
	Files   []string     `json:"files"`
	// Missing says why each file that is not there could not be had.
	Missing map[string]string `json:"missing"`
}

// Bundle is a set of files.
type Bundle struct {
	Manifest Manifest

	mu    sync.Mutex
	files map[string][]byte
}

// Gather takes whatever can be had with the directory at dirPath, and notes the rest as missing. The topology file may be
// nil, and loses its secrets.
func Gather(ctx context.Context, dirPath string, file *model.Topology) *Bundle {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	b := &Bundle{files: map[string][]byte{}}
	b.Manifest = Manifest{Created: time.Now().UTC(), Drctl: version.Get(), Missing: map[string]string{}}
	var examined doctor.Report
	var calls sync.WaitGroup
	calls.Go(func() { examined = doctor.Examine(ctx, dirPath, file) })
	switch dir, err := nodedir.Open(dirPath); {
	case err != nil:
		b.miss("status", errors.New("the directory cannot be opened, as doctor.json explains"))
	case dir.Identity.Role.IsMember():
		b.miss("status", errors.New("only a person's directory can read the cluster"))
		b.putLogs(dir.Identity.Name, logs.Read(dir.StateDir()), nil)
		if dir.Proxy != nil {
			b.askRoutes(ctx, dir)
		} else {
			b.askMembers(ctx, dir)
		}
	default:
		calls.Go(func() { b.askMembers(ctx, dir) })
		b.askCluster(ctx, dir)
	}
	calls.Wait()
	// Its findings are about this host, and only a repository's quote somebody else.
	for i, finding := range examined.Findings {
		if finding.Check == "repository" {
			examined.Findings[i].Message = logs.OwnWords(finding.Message)
		}
	}
	put(b, "doctor", examined)
	if file != nil && (examined.Cluster == "" || examined.Cluster == file.Cluster) {
		put(b, "topology-file", redact(*file))
	}
	b.Manifest.Files = slices.Sorted(maps.Keys(b.files))
	put(b, "manifest", b.Manifest)
	return b
}

// askMembers asks each for its own view, since in a partition they differ.
func (b *Bundle) askMembers(ctx context.Context, dir nodedir.Dir) {
	ctx, cancel := context.WithTimeout(ctx, memberPatience)
	defer cancel()
	var calls sync.WaitGroup
	defer calls.Wait()
	for name, address := range dir.Servers {
		calls.Go(func() {
			peer := api.NewPeer(dir.Credentials, model.Identity{Role: model.RoleServer, Name: name}, address, nil)
			defer peer.Close()
			if dir.Identity.Role.IsMember() {
				add(b, "servers/"+string(name), func() (api.Ping, error) {
					return api.Call[api.Ping](ctx, peer, api.RoutePing, api.Empty{})
				})
			} else {
				add(b, "servers/"+string(name), func() (api.Overview, error) {
					return api.Call[api.Overview](ctx, peer, api.RouteOverview, api.Empty{})
				})
				found, err := api.Call[summary.Logs](ctx, peer, api.RouteLogs.With(string(name)), api.Empty{})
				b.putLogs(name, found, err)
			}
		})
	}
	if dir.Identity.Role == model.RoleAgent && !dir.Standalone {
		self := api.NewPeer(dir.Credentials, dir.Identity, dir.Address, nil)
		defer self.Close()
		add(b, "node", func() (model.Report, error) { return api.Call[model.Report](ctx, self, api.RouteInspect, api.Empty{}) })
	}
}

// askRoutes asks each agent of a proxy's services who it takes for the primary. It reads no session.
func (b *Bundle) askRoutes(ctx context.Context, dir nodedir.Dir) {
	ctx, cancel := context.WithTimeout(ctx, memberPatience)
	defer cancel()
	var calls sync.WaitGroup
	defer calls.Wait()
	for _, agents := range dir.Proxy.Agents {
		for name, address := range agents {
			calls.Go(func() {
				peer := api.NewPeer(dir.Credentials, model.Identity{Role: model.RoleAgent, Name: name}, address, nil)
				defer peer.Close()
				add(b, "routes/"+string(name), func() (api.NodeRoute, error) {
					return api.Call[api.NodeRoute](ctx, peer, api.RouteNodeRoute, api.Empty{})
				})
			})
		}
	}
}

// agreed is the part of the servers' state that no other route gives.
type agreed struct {
	Version  uint64         `json:"topology_version"`
	Topology model.Topology `json:"topology"`
}

func (b *Bundle) askCluster(ctx context.Context, dir nodedir.Dir) {
	client := api.NewClient(dir.Credentials, dir.Servers)
	defer client.Close()
	status, err := client.Status(ctx)
	if add(b, "status", func() (api.Status, error) { return status, err }); err != nil {
		return
	}
	// A few at a time, so that a cluster in trouble is not burdened.
	var calls errgroup.Group
	calls.SetLimit(4)
	start(b, &calls, "events", func() ([]model.Event, error) { return client.Events(ctx, api.EventsQuery{}) })
	start(b, &calls, "jobs", func() ([]model.Job, error) { return client.Jobs(ctx, "") })
	start(b, &calls, "drills", func() ([]api.DrillStatus, error) { return client.Drills(ctx) })
	start(b, &calls, "runs", func() ([]summary.Run, error) { runs, err := client.Runs(ctx, ""); return withoutOutput(runs), err })
	start(b, &calls, "report", func() (summary.Evidence, error) {
		return client.Evidence(ctx, "", time.Now().Add(-reportPeriod), time.Time{})
	})
	for _, service := range status.Services {
		for _, node := range service.Nodes {
			calls.Go(func() error {
				found, err := api.Do[summary.Logs](ctx, client, api.RouteLogs.With(string(node.Name)), api.Empty{})
				b.putLogs(node.Name, found, err)
				return nil
			})
		}
	}
	if status.Stale {
		b.miss("topology", errors.New("the cluster has no leader"))
		b.miss("readiness", errors.New("the cluster has no leader"))
	} else {
		start(b, &calls, "topology", func() (agreed, error) { return api.Do[agreed](ctx, client, api.RouteState, api.Empty{}) })
		start(b, &calls, "readiness", func() ([]summary.Readiness, error) { return client.PeekReadiness(ctx, "") })
		for _, service := range status.Services {
			if service.Backups != nil && !service.Backups.Managed {
				start(b, &calls, "backups/"+string(service.Name), func() ([]api.Listing, error) {
					return client.Backups(ctx, service.Name)
				})
			}
		}
	}
	_ = calls.Wait() // Each has noted its own failure.
}

func start[T any](b *Bundle, calls *errgroup.Group, name string, ask func() (T, error)) {
	calls.Go(func() error { add(b, name, ask); return nil })
}

func add[T any](b *Bundle, name string, ask func() (T, error)) {
	if value, err := ask(); err != nil {
		b.miss(name, err)
	} else {
		put(b, name, redact(value))
	}
}

func (b *Bundle) miss(name string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.Manifest.Missing[name+".json"] = logs.OwnWords(err.Error())
}

func (b *Bundle) putLogs(member model.MemberName, found summary.Logs, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	name := "logs/" + url.PathEscape(string(member))
	if err != nil {
		b.Manifest.Missing[name+".log"] = logs.OwnWords(err.Error())
		return
	}
	if b.files[name+".log"] = []byte(found.Daemon); found.Postgres != "" {
		b.files[name+"-postgres.log"] = []byte(found.Postgres)
	}
}

func put[T any](b *Bundle, name string, value T) {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		b.miss(name, err)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.files[name+".json"] = append(text, '\n')
}

// Name is that of the directory within the archive.
func (b *Bundle) Name() string {
	return "failoverd-support-" + b.Manifest.Created.Format("20060102-150405")
}

// Write writes the bundle as a gzipped tar.
func (b *Bundle) Write(w io.Writer) error {
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		header := &tar.Header{
			Name: path.Join(b.Name(), name), Mode: 0o644, Size: int64(len(b.files[name])),
			ModTime: b.Manifest.Created.Truncate(time.Second),
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		} else if _, err := archive.Write(b.files[name]); err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), zipped.Close())
}
