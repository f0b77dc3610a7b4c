package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/dnsctl/command"
	"github.com/failoverd/failoverd/dnsctl/rfc2136"
	"github.com/failoverd/failoverd/dnsctl/route53"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
)

// remotes holds one provider for each remote zone, so that its services' writes take turns.
type remotes struct {
	sync.Mutex
	byZone map[model.DomainName]remote
}

type remote struct {
	dnsctl.Remote
	spec model.Zone
}

func (s *server) remote(name model.DomainName, spec model.Zone) dnsctl.Remote {
	r := &s.remotes
	r.Lock()
	defer r.Unlock()
	if r.byZone == nil {
		r.byZone = map[model.DomainName]remote{}
	}
	if !reflect.DeepEqual(r.byZone[name].spec, spec) {
		r.byZone[name] = remote{s.openRemote(string(name), spec), spec}
	}
	return r.byZone[name].Remote
}

func (s *server) openRemote(zone string, spec model.Zone) dnsctl.Remote {
	switch spec.Provider {
	case model.ProviderRoute53:
		return route53.New(route53.Options{Zone: zone, Cluster: s.dir.Cluster, ZoneID: string(spec.ZoneID), Config: func(ctx context.Context) (aws.Config, error) {
			return awsconf.Once(ctx, spec.AWS, s.dir.Path)
		}})
	case model.ProviderRFC2136:
		return rfc2136.New(rfc2136.Options{Zone: zone, Cluster: s.dir.Cluster, Server: string(spec.Server), Key: func() (rfc2136.Key, error) {
			return readKey(spec.TSIG, s.dir.Path)
		}})
	default:
		return command.New(command.Options{Zone: zone, Cluster: s.dir.Cluster, Dir: s.dir.HooksDir(), Run: spec.Run})
	}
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

// reachZones says which of a service's remote zones this server could not use if it led.
func (s *server) reachZones(ctx context.Context, view policy.View) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	zones := view.Cluster.RemoteZones(view.Name)
	failures := make([]error, len(zones))
	var calls sync.WaitGroup
	for i, zone := range zones {
		calls.Go(func() {
			if err := s.remote(zone, view.Cluster.Topology.Zones[zone]).Check(ctx, string(view.Name)); err != nil {
				failures[i] = fmt.Errorf("the zone %s: %w", zone, err)
			}
		})
	}
	calls.Wait()
	return errors.Join(failures...)
}
