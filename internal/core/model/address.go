package model

import (
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const maxDomainName = 253

var (
	domainPattern = regexp.MustCompile(`^(?:\w(?:[\w-]{0,61}\w)?\.)*\w(?:[\w-]{0,61}\w)?$`)
	// A name that ends in a number is a mistyped IP address.
	numericEnd = regexp.MustCompile(`(?:^|\.)\d+$`)
)

// ParseDomainName reads a DNS name, with or without its final dot.
func ParseDomainName(text string) (DomainName, bool) {
	text = strings.TrimSuffix(text, ".")
	ok := len(text) <= maxDomainName && domainPattern.MatchString(text) && !numericEnd.MatchString(text)
	return DomainName(strings.ToLower(text)), ok
}

// ParseHost reads an IP address or a host name.
func ParseHost(text string) (Host, bool) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return Host(ip.Unmap().String()), ip.Zone() == ""
	}
	name, ok := ParseDomainName(text)
	return Host(name), ok
}

// ParsePort reads a port from 1 to 65535.
func ParsePort(text string) (uint64, bool) {
	port, err := strconv.ParseUint(text, 10, 16)
	return port, err == nil && port != 0
}

// IsURL reports whether text is an http or https URL with no user name or password.
func IsURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.User != nil || !IsOneLine(text) || strings.Contains(text, " ") {
		return false
	}
	_, hostOK := ParseHost(u.Hostname())
	_, portOK := ParsePort(u.Port())
	return (u.Scheme == "http" || u.Scheme == "https") && hostOK && (portOK || u.Port() == "")
}

// Host is an IP address or a host name.
type Host string

// Address is a checked "host:port", with an IPv6 host in brackets.
type Address string

// Host returns the part before the port.
func (a Address) Host() Host {
	return Host(strings.Trim(string(a[:max(strings.LastIndexByte(string(a), ':'), 0)]), "[]"))
}

// Port returns the port.
func (a Address) Port() uint16 {
	port, _ := strconv.ParseUint(string(a[strings.LastIndexByte(string(a), ':')+1:]), 10, 16)
	return uint16(port)
}

// DomainName is a lower-case DNS name with no trailing dot.
type DomainName string

// within reports whether n is zone or a name below it.
func (n DomainName) within(zone DomainName) bool {
	return n == zone || strings.HasSuffix(string(n), "."+string(zone))
}

// IsWildcard reports whether the host stands for all of a machine's addresses.
func (h Host) IsWildcard() bool {
	ip, err := netip.ParseAddr(string(h))
	return err == nil && ip.IsUnspecified()
}

// IsLoopback reports whether only its own machine can reach the host.
func (h Host) IsLoopback() bool {
	ip, err := netip.ParseAddr(string(h))
	return h == "localhost" || err == nil && ip.IsLoopback()
}
