package observe

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/detector/probe"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/provider/webhook"
)

// applicationProbes has a row for each way to probe an application.
var applicationProbes = map[metrics.ProbeKind]probeKind{
	metrics.ProbeHTTP:       kindOf(func(p model.Probe) map[model.RegionName]string { return p.HTTP }, openHTTP),
	metrics.ProbeTCP:        kindOf(func(p model.Probe) map[model.RegionName]model.Address { return p.TCP }, openTCP),
	metrics.ProbePrometheus: kindOf(func(p model.Probe) map[model.RegionName]model.Query { return p.Prometheus }, openPrometheus),
}

// probeKind finds a kind's targets in the topology, and makes the probe of one.
type probeKind struct {
	targets func(model.Probe) map[model.RegionName]any
	open    func(target any, nodeDir, caFile string) detector.Probe
}

func kindOf[T comparable](targets func(model.Probe) map[model.RegionName]T, open func(T, string, string) detector.Probe) probeKind {
	return probeKind{
		func(p model.Probe) map[model.RegionName]any {
			all := map[model.RegionName]any{}
			for region, target := range targets(p) {
				all[region] = target
			}
			return all
		},
		func(target any, nodeDir, caFile string) detector.Probe { return open(target.(T), nodeDir, caFile) },
	}
}

// probeKey is all that a probe depends on. When any of it changes the probe
// starts afresh, so that what was seen of a node in one role is not held
// against it in the next.
type probeKey struct {
	service model.ServiceName
	kind    metrics.ProbeKind
	region  model.RegionName
	// node and address are those of a database. They are empty for a probe of the application, which has a target of its kind's type.
	node    model.MemberName
	address model.Address
	target  any
	caFile  string
	// epoch is set for the holder, and primary once it writes.
	epoch          fencing.Epoch
	primary        bool
	passwords      bool
	patience, slow time.Duration
}

func (k probeKey) every() time.Duration { return min(k.patience/5, 2*time.Second) }

func wantedProbes(current *state.State) map[probeKey]bool {
	keys := map[probeKey]bool{}
	for name, spec := range current.Topology.Services {
		service := current.Service(name)
		base := probeKey{service: name, patience: spec.Failover.Lease.Std(), slow: spec.Failover.SlowAfter.Std()}
		for member, node := range spec.Nodes() {
			key := base
			key.kind, key.node, key.region, key.address = metrics.ProbePostgres, member, node.Region, node.Postgres
			key.passwords = UsesPasswords(current, name)
			if member == service.Holder {
				key.epoch, key.primary = service.Epoch, service.Writing
				keys[key] = service.Epoch > 1 || service.Writing
			} else {
				keys[key] = slices.Contains(service.LatestTerms().Standbys, member)
			}
		}
		for _, application := range spec.Probes {
			for name, kind := range applicationProbes {
				for region, target := range kind.targets(application) {
					key := base
					key.kind, key.region, key.target, key.caFile = name, region, target, application.CAFile
					keys[key] = true
				}
			}
		}
	}
	return keys
}

func (k probeKey) open(dir nodedir.Dir, reuse func() time.Duration) detector.Probe {
	if k.node == "" {
		return applicationProbes[k.kind].open(k.target, dir.Path, k.caFile)
	}
	self := Login(dir.Credentials, k.service, k.node, k.passwords)
	return probe.Postgres(probe.PostgresTarget{
		Host: string(k.address.Host()), Port: k.address.Port(), Database: model.UsualDatabase,
		User: self.User, Password: self.Password, TLS: self.TLS, Primary: k.primary, Reuse: reuse,
	})
}

// CheckApplication makes each of a service's probes of one region once.
func CheckApplication(ctx context.Context, dir nodedir.Dir, spec model.Service, region model.RegionName) (err error) {
	for _, application := range spec.Probes {
		for _, kind := range applicationProbes {
			if target, there := kind.targets(application)[region]; there {
				err = cmp.Or(err, kind.open(target, dir.Path, application.CAFile).Check(ctx))
			}
		}
	}
	return err
}

func openTCP(address model.Address, _, _ string) detector.Probe { return probe.TCP(string(address)) }

func openPrometheus(query model.Query, nodeDir, caFile string) detector.Probe {
	return probe.Prometheus(probe.PrometheusQuery{
		URL: query.URL, Expression: query.Expression, Threshold: query.Threshold, Above: query.Above, NoData: detector.Health(query.NoData),
		Credentials: func() (string, *tls.Config, error) {
			token, tokenErr := webhook.Secret("the token for Prometheus", nodeDir, query.TokenFile, query.TokenEnv)
			settings, err := probeTLS(nodeDir, caFile)
			return token, settings, cmp.Or(tokenErr, err)
		},
	})
}

func openHTTP(url, nodeDir, caFile string) detector.Probe {
	if caFile == "" {
		return probe.HTTP(url, nil)
	}
	return privateHTTPS{url, nodeDir, caFile}
}

// privateHTTPS reads its authorities at each call, so that they can be replaced.
type privateHTTPS struct{ url, nodeDir, caFile string }

func (p privateHTTPS) Check(ctx context.Context) error {
	settings, err := probeTLS(p.nodeDir, p.caFile)
	if err != nil {
		return err
	}
	return probe.HTTP(p.url, settings).Check(ctx)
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

// UsesPasswords reports whether a service's PostgreSQL takes SCRAM in place of the members' certificates.
func UsesPasswords(current *state.State, service model.ServiceName) bool {
	database := current.Topology.Services[service].Database
	return database != nil && current.Service(service).Ownership.Passwords(*database)
}

// Login is how a server proves itself to a node's PostgreSQL.
func Login(self *pki.Credentials, service model.ServiceName, node model.MemberName, passwords bool) pgsession.Target {
	if passwords {
		return pgsession.Target{
			User: postgres.LoginRole(self.Identity()), Password: self.Password(service), Bound: true, TLS: pki.BoundTLS(),
		}
	}
	secured := self.ClientTLS(model.Identity{Role: model.RoleAgent, Name: node})
	secured.MinVersion = tls.VersionTLS12 // The owner may have set ssl_max_protocol_version.
	return pgsession.Target{User: model.ProbeRole, TLS: secured}
}
