package owned

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/fencing"
)

const (
	claimTTL    = 60
	claimFormat = 1
	// The values of a claim's TXT record, which are a stored format: one heading, and an entry for each name.
	heading = "format=%d cluster=%s service=%s epoch=%d version=%d"
	entry   = "name=%s sum=%s"
)

// claim is what a service's TXT record says.
type claim struct {
	epoch   fencing.Epoch
	version uint64
	// sums has, for each name that the service owns, the digest of what was written there.
	sums map[string]string
	// sets is the record as it was read, if there is one.
	sets []Set
}

func (z *Zone) claimName(service string) string {
	return fmt.Sprintf("%s.%s._failoverd.%s", service, z.cluster, z.name)
}

// readClaim passes over values that it does not know, which the next write drops.
func (z *Zone) readClaim(ctx context.Context, service string) (claim, error) {
	sets, err := z.Read(ctx, z.claimName(service), TXT)
	if err != nil {
		return claim{}, fmt.Errorf("read %s: %w", z.claimName(service), err)
	}
	found := claim{sums: map[string]string{}, sets: sets}
	for _, set := range sets {
		for _, value := range set.Values {
			var cluster, owner, name, sum string
			var epoch fencing.Epoch
			var version uint64
			var format int
			if _, err := fmt.Sscanf(value, heading, &format, &cluster, &owner, &epoch, &version); format > claimFormat {
				return claim{}, fmt.Errorf("the TXT record %s has format %d, from a later release; upgrade this server",
					z.claimName(service), format)
			} else if err == nil && cluster == z.cluster && owner == service {
				found.epoch, found.version = epoch, version
			} else if _, err := fmt.Sscanf(value, entry, &name, &sum); err == nil {
				found.sums[strings.TrimPrefix(Host(name)+"."+z.name, "@.")] = sum
			}
		}
	}
	return found, nil
}

// admit refuses a change from before the claim.
func (z *Zone) admit(held claim, change dnsctl.Change) error {
	if cmp.Or(cmp.Compare(change.Epoch, held.epoch), cmp.Compare(change.Version, held.version)) >= 0 {
		return nil
	}
	return fmt.Errorf("%w: the TXT record %s has epoch %d and version %d, and the change %d and %d; "+
		"if the cluster was made anew or recovered, delete that record",
		dnsctl.ErrStaleEpoch, z.claimName(change.Service), held.epoch, held.version, change.Epoch, change.Version)
}

func (z *Zone) claimSet(change dnsctl.Change, sums map[string]string) Set {
	set := Set{Name: z.claimName(change.Service), Type: TXT, TTL: claimTTL,
		Values: []string{fmt.Sprintf(heading, claimFormat, z.cluster, change.Service, change.Epoch, change.Version)}}
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		relative := "@"
		if name != z.name {
			relative = strings.TrimSuffix(name, "."+z.name)
		}
		set.Values = append(set.Values, fmt.Sprintf(entry, relative, sums[name]))
	}
	return set
}
