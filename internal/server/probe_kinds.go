package server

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
	"github.com/failoverd/failoverd/internal/provider/webhook"
)

// probeKey is all that a probe depends on. When any of it changes the probe
// starts afresh, so that what was seen of a node in one role is not held
// against it in the next.
type probeKey struct {
	service model.ServiceName
	// node is empty for a probe of the application in region.
	node    model.MemberName
	region  model.RegionName
	address model.Address
	url     string
	query   model.Query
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
			key.node, key.region, key.address = member, node.Region, node.Postgres
			key.passwords = usesPasswords(current, name)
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

func (p *probes) build(key probeKey, reuse func() time.Duration) detector.Probe {
	switch {
	case key.node != "":
		self := login(p.dir.Credentials, key.service, key.node, key.passwords)
		return probe.Postgres(probe.PostgresTarget{
			Host: string(key.address.Host()), Port: key.address.Port(), Database: model.UsualDatabase,
			User: self.User, Password: self.Password, TLS: self.TLS, Primary: key.primary, Reuse: reuse,
		})
	case key.query.URL != "":
		return probe.Prometheus(probe.PrometheusQuery{
			URL: key.query.URL, Expression: key.query.Expression, Threshold: key.query.Threshold, Above: key.query.Above, NoData: detector.Health(key.query.NoData),
			Credentials: func() (string, *tls.Config, error) {
				token, tokenErr := webhook.Secret("the token for Prometheus", p.dir.Path, key.query.TokenFile, key.query.TokenEnv)
				settings, err := probeTLS(p.dir.Path, key.caFile)
				return token, settings, cmp.Or(tokenErr, err)
			},
		})
	case key.url == "":
		return probe.TCP(string(key.address))
	case key.caFile == "":
		return probe.HTTP(key.url, nil)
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
