package config

import (
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

const maxDomainName = 253

var (
	domainPattern = newPattern(`^(?:\w(?:[\w-]{0,61}\w)?\.)*\w(?:[\w-]{0,61}\w)?$`)
	// A name that ends in a number is a mistyped IP address.
	numericEnd = newPattern(`(?:^|\.)\d+$`)
)

func parseDomainName(text string) (DomainName, bool) {
	text = strings.TrimSuffix(text, ".")
	ok := len(text) <= maxDomainName && domainPattern().MatchString(text) && !numericEnd().MatchString(text)
	return DomainName(strings.ToLower(text)), ok
}

func parseHost(text string) (Host, bool) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return Host(ip.Unmap().String()), ip.Zone() == ""
	}
	name, ok := parseDomainName(text)
	return Host(name), ok
}

func parsePort(text string) (uint64, bool) {
	port, err := strconv.ParseUint(text, 10, 16)
	return port, err == nil && port != 0
}

func parseAddress(text string) (Address, bool) {
	hostText, portText, err := net.SplitHostPort(text)
	if hostText == "" {
		hostText = "0.0.0.0"
	}
	host, hostOK := parseHost(hostText)
	port, portOK := parsePort(portText)
	return host.withPort(port), err == nil && hostOK && portOK
}

func (h Host) withPort(port uint64) Address {
	return Address(net.JoinHostPort(string(h), strconv.FormatUint(port, 10)))
}

// ip is not valid if the host is a name.
func (h Host) ip() netip.Addr {
	ip, _ := netip.ParseAddr(string(h))
	return ip
}

func (h Host) isName() bool     { return h != "" && !h.ip().IsValid() }
func (h Host) isWildcard() bool { return h.ip().IsUnspecified() }
func (h Host) isLoopback() bool { return h == "localhost" || h.ip().IsLoopback() }

// machine is the same for all loopback addresses.
func (h Host) machine() Host {
	if h.isLoopback() {
		return "localhost"
	}
	return h
}

func (f field) domainName() DomainName {
	return read(f, "a DNS name such as dr.example.com", parseDomainName)
}

func (f field) host() Host {
	return read(f, "an IP address or a host name, with no port", func(text string) (Host, bool) {
		host, ok := parseHost(text)
		return host, ok && !host.isWildcard()
	})
}

// listener reads an address that is only listened on, so it may be a wildcard.
func (f field) listener() Address {
	return read(f, `host:port with a port from 1 to 65535, such as "10.0.1.5:7400" or "[fd00::5]:7400"`, parseAddress)
}

// address reads an address that others connect to.
func (f field) address() Address {
	address := f.listener()
	if address.Host().isWildcard() {
		f.expected("a host that others can connect to, not a wildcard")
		return ""
	}
	return address
}

var userInfo = newPattern(`^[^/]*(?://)?[^/]*@`)

func (f field) url() string {
	if f.present() && userInfo().MatchString(f.node.text) {
		// The value is not repeated, since it holds a secret.
		f.errorf("has a user name or password in it; expected a URL with neither, since this file holds no secrets")
		return ""
	}
	return read(f, "an http:// or https:// URL", func(text string) (string, bool) { return text, IsURL(text) })
}

// IsURL reports whether text is an http or https URL with no user name or password.
func IsURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.User != nil || !isOneLine(text) || strings.Contains(text, " ") {
		return false
	}
	_, hostOK := parseHost(u.Hostname())
	_, portOK := parsePort(u.Port())
	return (u.Scheme == "http" || u.Scheme == "https") && hostOK && (portOK || u.Port() == "")
}
