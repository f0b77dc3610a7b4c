package owned

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/failoverd/failoverd/dnsctl"
)

// Type is a type of record.
type Type string

// The types that failoverd reads and writes.
const (
	A     Type = "A"
	AAAA  Type = "AAAA"
	CNAME Type = "CNAME"
	TXT   Type = "TXT"
)

// AddressTypes are those that come with a name. Its other records stay their owner's.
var AddressTypes = []Type{CNAME, A, AAAA}

// Set is the records of one name and type, and of one branch if the name has several.
type Set struct {
	// Name, and a host name among the values, is in lower case with no trailing dot.
	Name string
	Type Type
	TTL  uint32
	// Values has text without its quotes.
	Values []string
	Routing
	// Stored is the set as a store has read it, for that store to delete it by.
	Stored any
}

// Routing is what a set has beyond plain DNS.
type Routing struct {
	// Branch tells the sets of one name and type apart. Each has a Weight, or else a Role and a Check.
	Branch string
	Weight int
	Role   Role
	// Check is the URL of a health check.
	Check string
	// AliasZone makes the one value a host in that zone, whose addresses are answered.
	AliasZone string
	// Foreign describes a setting that failoverd would not have made.
	Foreign string
}

// Role is a set's place in a pair with health checks.
type Role string

// The roles. The primary is answered unless only the secondary is healthy.
const (
	Primary   Role = "PRIMARY"
	Secondary Role = "SECONDARY"
)

// Host spells a host name as a set has it.
func Host(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }

// allButTTL is all of a set but its TTL.
func (s Set) allButTTL() string {
	return fmt.Sprintf("%s %s %q %q %d %s %s %s %s",
		s.Name, s.Type, slices.Sorted(slices.Values(s.Values)), s.Branch, s.Weight, s.Role, s.Check, s.AliasZone, s.Foreign)
}

func (s Set) content() string { return fmt.Sprintf("%s %d", s.allButTTL(), s.TTL) }

// digest sums up one aspect of the sets, in any order. That of their content is a stored format.
func digest(sets []Set, aspect func(Set) string) string {
	var lines []string
	for _, set := range sets {
		lines = append(lines, aspect(set))
	}
	slices.Sort(lines)
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(lines, "\n"))))
}

// without returns the sets that are not among the others.
func without(sets, others []Set) []Set {
	return slices.DeleteFunc(slices.Clone(sets), func(set Set) bool {
		return slices.ContainsFunc(others, func(other Set) bool { return other.content() == set.content() })
	})
}

func describe(sets []Set) string {
	if len(sets) == 0 {
		return "missing"
	}
	var parts []string
	for _, set := range sets {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("%s %s with a TTL of %ds %s",
			set.Type, strings.Join(set.Values, " "), set.TTL, set.Foreign)))
	}
	return fmt.Sprintf("%.300s", strings.Join(parts, ", "))
}

// setsOf returns the sets that make up a record.
func setsOf(record dnsctl.Record) (sets []Set, err error) {
	for _, target := range record.Targets {
		if _, valid := dns.IsDomainName(target); !valid || strings.ContainsAny(target, " \t\r\n\"\\;") {
			return nil, fmt.Errorf("%q is no IP address or host name", target)
		}
	}
	switch fallback := record.Fallback; {
	case len(record.Targets) == 0:
		return nil, nil
	case fallback != nil:
		first, second := setOf(record, record.Targets[0]), setOf(record, fallback.Target)
		if len(record.Targets) > 1 || len(record.Weights) > 0 || first.Type != second.Type {
			return nil, errors.New("a fallback needs one target of its own kind, and no weights")
		}
		first.Branch, first.Role, first.Check = "primary", Primary, fallback.Check
		second.Branch, second.Role, second.Check = "secondary", Secondary, fallback.TargetCheck
		return []Set{first, second}, nil
	case len(record.Weights) > 0:
		return weighted(record)
	}
	for _, target := range record.Targets {
		set := setOf(record, target)
		switch at := slices.IndexFunc(sets, func(s Set) bool { return s.Type == set.Type }); {
		case len(record.Targets) > 1 && (set.Type == CNAME || set.AliasZone != ""):
			return nil, fmt.Errorf("it points at %q; expected IP addresses or one host name", record.Targets)
		case at < 0:
			sets = append(sets, set)
		case !slices.Contains(sets[at].Values, set.Values[0]):
			sets[at].Values = append(sets[at].Values, set.Values[0])
		}
	}
	return sets, nil
}

func weighted(record dnsctl.Record) (sets []Set, _ error) {
	const maxWeight = 255
	if len(record.Weights) != len(record.Targets) || slices.Min(record.Weights) < 1 || slices.Max(record.Weights) > maxWeight {
		return nil, fmt.Errorf("it has the weights %v; expected one from 1 to %d for each target", record.Weights, maxWeight)
	}
	// Regions that share a host have a branch each.
	seen := map[string]int{}
	for i, target := range record.Targets {
		set := setOf(record, target)
		seen[target]++
		set.Branch, set.Weight = fmt.Sprintf("%.6x-%d", sha256.Sum256([]byte(target)), seen[target]), record.Weights[i]
		sets = append(sets, set)
	}
	return sets, nil
}

func setOf(record dnsctl.Record, target string) Set {
	set := Set{Name: Host(record.Name), Type: CNAME, TTL: uint32(record.TTL / time.Second), Values: []string{Host(target)}}
	switch address, err := netip.ParseAddr(target); {
	case record.Aliases[target] != "":
		set.Type, set.TTL, set.AliasZone = A, 0, record.Aliases[target]
	case err != nil:
	case address.Unmap().Is4():
		set.Type, set.Values = A, []string{address.Unmap().String()}
	default:
		set.Type, set.Values = AAAA, []string{address.String()}
	}
	return set
}

// GroupRecords groups those of the records that have a name and one of the types.
func GroupRecords(records []dns.RR, name string, types ...Type) (sets []Set) {
	byType := map[Type]Set{}
	for _, record := range records {
		kind := Type(dns.TypeToString[record.Header().Rrtype])
		if Host(record.Header().Name) != name || !slices.Contains(types, kind) {
			continue
		}
		value := Host(strings.TrimPrefix(record.String(), record.Header().String()))
		if text, isText := record.(*dns.TXT); isText {
			value = strings.Join(text.Txt, `" "`)
		}
		if values := byType[kind].Values; !slices.Contains(values, value) {
			byType[kind] = Set{Name: name, Type: kind, TTL: record.Header().Ttl, Values: append(values, value)}
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(byType)) {
		sets = append(sets, byType[kind])
	}
	return sets
}

// Data returns the set's values as a zone file has them.
func (s Set) Data() (data []string) {
	for _, value := range s.Values {
		switch s.Type {
		case TXT:
			value = `"` + value + `"`
		case CNAME:
			value += "."
		}
		data = append(data, value)
	}
	return data
}

// Lines returns the sets as a zone file has them.
func Lines(sets ...Set) (lines []string) {
	for _, set := range sets {
		for _, data := range set.Data() {
			lines = append(lines, fmt.Sprintf("%s. %d IN %s %s", set.Name, set.TTL, set.Type, data))
		}
	}
	return lines
}
