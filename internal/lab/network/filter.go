package network

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// Direction is the way that packets go, as a site sees it.
type Direction int

// The directions.
const (
	Inbound Direction = 1 << iota
	Outbound
	BothWays = Inbound | Outbound
)

// Partition silently drops all that enters or leaves a site.
func (n Network) Partition(site Site) error { return n.Cut(site, BothWays) }

// Cut silently drops what goes one way, or both, between a site and its peers,
// or all other sites if none is given. [Network.Heal] of that site ends it.
func (n Network) Cut(site Site, direction Direction, peers ...Site) error {
	from, to := "", ""
	if len(peers) > 0 {
		from, to = "ip saddr "+n.blocks(peers...), "ip daddr "+n.blocks(peers...)
	}
	rules := "table inet partition {\n"
	if direction&Inbound != 0 {
		rules += fmt.Sprintf("chain inbound { type filter hook input priority 0; iifname wan %s drop; }\n", from)
	}
	if direction&Outbound != 0 {
		rules += fmt.Sprintf("chain outbound { type filter hook output priority 0; oifname wan %s drop; }\n", to)
	}
	return n.filter(site, rules+"}")
}

// Heal ends a site's partition, if it has one.
func (n Network) Heal(site Site) error {
	if !n.Isolated() {
		return nil
	}
	return n.filter(site, "add table inet partition\ndelete table inet partition")
}

// SetLoss drops, at random, a percentage of the packets that go each way between
// any two sites but [Clients]. Zero ends the loss.
func (n Network) SetLoss(percent int) error {
	if percent < 0 || percent > 99 {
		return fmt.Errorf("a loss of %d%% is not from 0 to 99", percent)
	}
	rules := fmt.Sprintf(`add table inet loss
		delete table inet loss
		table inet loss {
			chain inbound { type filter hook input priority 0; iifname wan ip saddr != %s numgen random mod 100 < %d drop; }
		}`, n.blocks(Clients), percent)
	var errs []error
	for site := Site(1); site < Clients; site++ {
		errs = append(errs, n.filter(site, rules))
	}
	return errors.Join(errs...)
}

// blocks spells the sites' addresses as a set of nft.
func (n Network) blocks(sites ...Site) string {
	var blocks []string
	for _, site := range sites {
		blocks = append(blocks, netip.PrefixFrom(n.Address(site, 0), 24).String())
	}
	return "{ " + strings.Join(blocks, ", ") + " }"
}

func (n Network) filter(site Site, rules string) error {
	if !n.Isolated() {
		return errLoopback
	}
	return n.At(site, func() error { return runTool(rules+"\n", "nft", "--file", "-") })
}
