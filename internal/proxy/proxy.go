//go:build linux

// Package proxy is the process that applications connect to in place of PostgreSQL. It keeps no state that matters, and nothing that
// keeps the database safe depends on it.
package proxy

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/renewal"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/proxy/backend"
	"github.com/failoverd/failoverd/internal/proxy/routing"
	"github.com/failoverd/failoverd/internal/proxy/session"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

// process is the parts of one copy.
type process struct {
	dir      nodedir.Dir
	log      *slog.Logger
	copy     api.ProxyCopy
	routes   *routing.Follower
	sessions *session.Set
	front    *front
	leaving  atomic.Bool
}

// Run is the proxy. When ctx ends it takes no more clients, and returns once its sessions have finished or another signal has come.
func Run(ctx context.Context, dir nodedir.Dir, log *slog.Logger) error {
	if dir.Identity.Role != model.RoleProxy || dir.Proxy == nil {
		return fmt.Errorf("%s is the directory of %s, not of a proxy", dir.Path, dir.Identity)
	}
	if os.Getenv("GOMAXPROCS") == "" {
		// A relay does little between two system calls, and idle threads that look for work take the application's processor time.
		runtime.GOMAXPROCS(max(1, runtime.GOMAXPROCS(0)/2))
	}
	host, _ := os.Hostname()
	p := &process{dir: dir, log: log, copy: api.ProxyCopy{ID: rand.Text()[:10], Host: host}, routes: routing.NewFollower(dir, log)}
	p.sessions = session.NewSet(&p.routes.Table, &backend.Nodes{Credentials: dir.Credentials}, log)
	p.front = newFront(dir, log, &p.routes.Table, p.sessions)
	upgrades := make(chan os.Signal, 1)
	signal.Notify(upgrades, syscall.SIGHUP)

	var loops sync.WaitGroup
	defer loops.Wait()
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer end(nil)
	accepting, stopAccepting := context.WithCancel(ctx)
	defer stopAccepting()
	if err := p.front.start(life, accepting, &loops); err != nil {
		return err
	}
	if err := p.serveHealth(accepting, &loops); err != nil {
		return err
	}
	servers := func() map[model.MemberName]model.Address { return p.routes.Table.Get().Servers }
	for _, loop := range []func(context.Context){
		p.routes.Run, p.sessions.Run, p.report, renewal.Renewer{Dir: dir, Log: log, Servers: servers, After: func(error) {}}.Run,
	} {
		loops.Go(func() { loop(life) })
	}
	announceStart(log)
	log.Info("the proxy is running", "cluster", dir.Cluster)

	for accepting.Err() == nil {
		select {
		case <-accepting.Done():
		case <-upgrades:
			if err := startSuccessor(accepting); err != nil {
				log.Error("cannot start a successor, and goes on", "error", err)
			} else {
				stopAccepting()
			}
		}
	}
	p.leaving.Store(true)
	log.Info("the proxy takes no more clients, and stops once its sessions have finished; another SIGTERM ends them")
	hurry, stop := signal.NotifyContext(life, os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer context.AfterFunc(hurry, func() { end(wire.Fatal(wire.SessionEnded, "terminating connection, since the proxy is stopping")) })()
	p.front.clients.Wait()
	return nil
}

func (p *process) serveHealth(ctx context.Context, loops *sync.WaitGroup) error {
	if p.dir.Health == "" {
		return nil
	}
	listener, err := listen(ctx, p.dir.Health)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	api.HandleHealth(mux, func() bool { return true }, p.ready, metrics.NewPage(p.dir.Cluster, p.measure))
	loops.Go(func() { _ = api.Serve(ctx, listener, mux) })
	return nil
}

// ready does not ask for a primary: while there is none, clients are better off waiting here.
func (p *process) ready() (bool, string) {
	table := p.routes.Table.Get()
	for _, listener := range table.Proxy.Listen {
		if _, routed := table.Services[listener.Service]; !routed {
			return false, "it has yet to hear of a service's nodes"
		}
	}
	return true, "ready"
}

func (p *process) measure() metrics.Proxy {
	ready, _ := p.ready()
	found := metrics.Proxy{Member: metrics.Member{Credentials: p.dir.Credentials, Ready: ready}, Events: p.sessions.Events()}
	for name, load := range p.describe().Services {
		found.Services = append(found.Services, metrics.ProxyService{
			Name: name, Epoch: load.Epoch, Sessions: load.Sessions, Waiting: load.Waiting,
		})
	}
	return found
}
