package routing

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/dnsctl/command"
	"github.com/failoverd/failoverd/dnsctl/rfc2136"
	"github.com/failoverd/failoverd/dnsctl/route53"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
)

// providers has a row for each host of remote zones.
var providers = map[model.ZoneProvider]func(dir nodedir.Dir, zone string, spec model.Zone) dnsctl.Remote{
	model.ProviderRoute53: func(dir nodedir.Dir, zone string, spec model.Zone) dnsctl.Remote {
		access := func(ctx context.Context) (aws.Config, error) { return awsconf.LoadNoRetries(ctx, spec.AWS, dir.Path) }
		return route53.New(route53.Options{Zone: zone, Cluster: dir.Cluster, ZoneID: string(spec.ZoneID), Config: access})
	},
	model.ProviderRFC2136: func(dir nodedir.Dir, zone string, spec model.Zone) dnsctl.Remote {
		key := func() (rfc2136.Key, error) { return readKey(spec.TSIG, dir.Path) }
		return rfc2136.New(rfc2136.Options{Zone: zone, Cluster: dir.Cluster, Server: string(spec.Server), Key: key})
	},
	model.ProviderCommand: func(dir nodedir.Dir, zone string, spec model.Zone) dnsctl.Remote {
		return command.New(command.Options{Zone: zone, Cluster: dir.Cluster, Dir: dir.HooksDir(), Run: spec.Run})
	},
}

type remote struct {
	dnsctl.Remote
	spec model.Zone
}

func (p *Publisher) remote(name model.DomainName, spec model.Zone) (dnsctl.Remote, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	open, known := providers[spec.Provider]
	if !known {
		return nil, fmt.Errorf("this server does not know the DNS provider %q; upgrade it", spec.Provider)
	} else if p.remotes == nil {
		p.remotes = map[model.DomainName]remote{}
	}
	if !reflect.DeepEqual(p.remotes[name].spec, spec) {
		p.remotes[name] = remote{open(p.Dir, string(name), spec), spec}
	}
	return p.remotes[name].Remote, nil
}

func readKey(spec model.TSIG, nodeDir string) (rfc2136.Key, error) {
	source, text := "$"+spec.SecretEnv, os.Getenv(spec.SecretEnv)
	if spec.SecretFile != "" {
		if source = spec.SecretFile; !filepath.IsAbs(source) {
			source = filepath.Join(nodeDir, source)
		}
		content, err := os.ReadFile(source)
		if err != nil {
			return rfc2136.Key{}, fmt.Errorf("read the TSIG secret: %w", err)
		}
		text = string(content)
	}
	key, err := rfc2136.ParseKey(string(spec.Name), spec.Algorithm, text)
	if err != nil {
		return key, fmt.Errorf("cannot use %s as the TSIG secret: %w", source, err)
	}
	return key, nil
}

// ReachZones says which of a service's remote zones this server could not use if it led.
func (p *Publisher) ReachZones(ctx context.Context, view policy.View) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return errors.Join(watch.AtOnce(view.Cluster.RemoteZones(view.Name), func(_ int, zone model.DomainName) error {
		provider, err := p.remote(zone, view.Cluster.Topology.Zones[zone])
		if err == nil {
			err = provider.Check(ctx, string(view.Name))
		}
		if err != nil {
			return fmt.Errorf("the zone %s: %w", zone, err)
		}
		return nil
	})...)
}
