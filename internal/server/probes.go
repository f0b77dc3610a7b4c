package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/metrics"
	"github.com/failoverd/failoverd/internal/nodedir"
	"github.com/failoverd/failoverd/internal/pki"
	"github.com/failoverd/failoverd/internal/postgres"
	"github.com/failoverd/failoverd/internal/state"
	"github.com/failoverd/failoverd/internal/watch"
	"github.com/failoverd/failoverd/internal/webhook"
)

const (
	// manyProbes is the number above which one that went well skips its next turn,
	// and one of a database keeps its session.
	manyProbes = 100
	// loginGap is then the mean time between two of a server's logins to healthy
	// databases. One costs as much as all else that it does for a node in a second.
	loginGap = 50 * time.Millisecond
)

// probeKey is all that a probe depends on. When any of it changes the probe
// starts afresh, so that what was seen of a node in one role is not held
// against it in the next.
type probeKey struct {
	service config.ServiceName
	// node is empty for a probe of the application in region.
	node    config.MemberName
	region  config.RegionName
	address config.Address
	url     string
	query   config.Query
	caFile  string
	// epoch is set for the holder, and primary once it writes.
	epoch          fencing.Epoch
	primary        bool
	patience, slow time.Duration
}

func (k probeKey) every() time.Duration { return min(k.patience/5, 2*time.Second) }

type probe struct {
	stop    context.CancelFunc
	mu      sync.Mutex
	history *detector.History
	// failing is the last result that was logged.
	failing bool
	logged  time.Time
}

// probes are this server's calls to every region of every service.
type probes struct {
	dir     nodedir.Dir
	log     *slog.Logger
	results *metrics.Probes
	running map[probeKey]*probe
	calls   sync.WaitGroup
	count   atomic.Int64
}

func (p *probes) wait() { p.calls.Wait() }

func wantedProbes(current *state.State) map[probeKey]bool {
	keys := map[probeKey]bool{}
	for name, spec := range current.Topology.Services {
		service := current.Service(name)
		base := probeKey{service: name, patience: spec.Failover.Lease.Std(), slow: spec.Failover.SlowAfter.Std()}
		for member, node := range spec.Nodes() {
			key := base
			key.node, key.region, key.address = member, node.Region, node.Postgres
			if member == service.Holder {
				key.epoch, key.primary = service.Epoch, service.Writing
				keys[key] = service.Epoch > 1 || service.Writing
			} else {
				keys[key] = slices.Contains(service.LatestTerms().Standbys, member)
			}
		}
		for _, application := range spec.Probes {
			for region, url := range application.HTTP {
				key := base
				key.region, key.url, key.caFile = region, url, application.CAFile
				keys[key] = true
			}
			for region, query := range application.Prometheus {
				key := base
				key.region, key.query, key.caFile = region, query, application.CAFile
				keys[key] = true
			}
			for region, address := range application.TCP {
				key := base
				key.region, key.address = region, address
				keys[key] = true
			}
		}
	}
	return keys
}

// keep runs the probes that a state calls for, and no others.
func (p *probes) keep(ctx context.Context, current *state.State) {
	wanted := wantedProbes(current)
	for key, running := range p.running {
		if !wanted[key] {
			running.stop()
			delete(p.running, key)
		}
	}
	for key, want := range wanted {
		if want && p.running[key] == nil {
			probeCtx, stop := context.WithCancel(ctx)
			var delay time.Duration
			if p.many() {
				// When a region is lost, a login to every new holder would slow their promotions.
				delay = key.every() + rand.N(2*key.every())
			}
			running := &probe{stop: stop, history: detector.NewHistory(time.Now().Add(delay), key.patience, key.slow)}
			p.running[key] = running
			p.calls.Go(func() {
				if delay == 0 || watch.Sleep(probeCtx, delay, nil) {
					p.repeat(probeCtx, key, running, p.build(key, p.reuse(running)))
				}
			})
		}
	}
	p.count.Store(int64(len(p.running)))
}

func (p *probes) many() bool { return p.count.Load() > manyProbes }

// reuse gives a database's probe a share of its own, so that logins that came together do not stay so.
// One that has lately gone badly logs in each time, or quick queries would outvote slow logins.
func (p *probes) reuse(running *probe) func() time.Duration {
	share := loginGap/2 + rand.N(loginGap)
	return func() time.Duration {
		running.mu.Lock()
		defer running.mu.Unlock()
		if !p.many() || !running.history.Steady() {
			return 0
		}
		return share * time.Duration(p.count.Load())
	}
}

// repeat begins a call five times in a lease, whether or not the last has ended.
func (p *probes) repeat(ctx context.Context, key probeKey, running *probe, target detector.Probe) {
	every := key.every()
	if session, ok := target.(io.Closer); ok {
		defer session.Close()
	}
	record, end := p.results.Track(key.target())
	defer end()
	var calls sync.WaitGroup
	defer calls.Wait()
	wentWell := new(atomic.Bool)
	// The first pause is a random part of the others, so that probes that began together do not stay so.
	for pause := rand.N(every); ; pause = every {
		if wentWell.Load() && p.many() && !watch.Sleep(ctx, every, nil) {
			return
		}
		well := new(atomic.Bool)
		wentWell = well
		calls.Go(func() {
			began := time.Now()
			callCtx, cancel := context.WithTimeout(ctx, key.patience)
			defer cancel()
			err := target.Check(callCtx)
			if ctx.Err() == nil {
				record(began, err)
			}
			well.Store(err == nil && time.Since(began) < key.slow)
			running.mu.Lock()
			running.history.Record(began, time.Now(), err)
			news := (err != nil) != running.failing && ctx.Err() == nil && began.After(running.logged)
			if news {
				running.failing, running.logged = err != nil, time.Now()
			}
			running.mu.Unlock()
			if news {
				p.log.Info("a probe's result changed", "service", key.service, "of", cmp.Or(string(key.node), string(key.region)), "healthy", err == nil, "error", err)
			} else if err != nil && ctx.Err() == nil {
				p.log.Debug("a probe has failed again", "service", key.service, "of", cmp.Or(string(key.node), string(key.region)), "error", err)
			}
		})
		if !watch.Sleep(ctx, pause, nil) {
			return
		}
	}
}

func (p *probes) build(key probeKey, reuse func() time.Duration) detector.Probe {
	switch {
	case key.node != "":
		return detector.Postgres(detector.PostgresTarget{
			Host: string(key.address.Host()), Port: key.address.Port(), User: postgres.ProbeRole, Database: postgres.Database,
			TLS: p.dir.Credentials.ClientTLS(pki.Identity{Role: pki.RoleAgent, Name: key.node}), Primary: key.primary, Reuse: reuse,
		})
	case key.query.URL != "":
		return detector.Prometheus(detector.PrometheusQuery{
			URL: key.query.URL, Expression: key.query.Expression, Threshold: key.query.Threshold, Above: key.query.Above, NoData: detector.Health(key.query.NoData),
			Credentials: func() (string, *tls.Config, error) {
				token, tokenErr := webhook.Secret("the token for Prometheus", p.dir.Path, key.query.TokenFile, key.query.TokenEnv)
				settings, err := probeTLS(p.dir.Path, key.caFile)
				return token, settings, cmp.Or(tokenErr, err)
			},
		})
	case key.url == "":
		return detector.TCP(string(key.address))
	case key.caFile == "":
		return detector.HTTP(key.url, nil)
	default:
		return privateHTTPS{key.url, p.dir.Path, key.caFile}
	}
}

// privateHTTPS reads its authorities at each call, so that they can be replaced.
type privateHTTPS struct{ url, nodeDir, caFile string }

func (p privateHTTPS) Check(ctx context.Context) error {
	settings, err := probeTLS(p.nodeDir, p.caFile)
	if err != nil {
		return err
	}
	return detector.HTTP(p.url, settings).Check(ctx)
}

// probeTLS trusts the authorities in a file, or with none the system's.
func probeTLS(nodeDir, caFile string) (*tls.Config, error) {
	if caFile == "" {
		return nil, nil
	} else if !filepath.IsAbs(caFile) {
		caFile = filepath.Join(nodeDir, caFile)
	}
	authorities, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	settings := &tls.Config{RootCAs: x509.NewCertPool()}
	if !settings.RootCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return settings, nil
}

// vote fills the votes in. A region's application is as bad as its worst probe.
func (p *probes) vote(votes map[config.ServiceName]api.Vote, now time.Time) {
	order := []detector.Health{"", detector.Up, detector.Unknown, detector.Degraded, detector.Down}
	for key, running := range p.running {
		running.mu.Lock()
		health := running.history.Vote(now)
		running.mu.Unlock()
		vote := votes[key.service]
		if key.node != "" {
			vote.Databases[key.node] = health
		} else if slices.Index(order, health) > slices.Index(order, vote.Applications[key.region]) {
			vote.Applications[key.region] = health
		}
	}
}
