package config

import (
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
)

const maxDomainName = 253

var (
	domainPattern = newPattern(`^(?:\w(?:[\w-]{0,61}\w)?\.)*\w(?:[\w-]{0,61}\w)?$`)
	// A name that ends in a number is a mistyped IP address.
	numericEnd = newPattern(`(?:^|\.)\d+$`)
)

func parseDomainName(text string) (model.DomainName, bool) {
	text = strings.TrimSuffix(text, ".")
	ok := len(text) <= maxDomainName && domainPattern().MatchString(text) && !numericEnd().MatchString(text)
	return model.DomainName(strings.ToLower(text)), ok
}

func parseHost(text string) (model.Host, bool) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return model.Host(ip.Unmap().String()), ip.Zone() == ""
	}
	name, ok := parseDomainName(text)
	return model.Host(name), ok
}

func parsePort(text string) (uint64, bool) {
	port, err := strconv.ParseUint(text, 10, 16)
	return port, err == nil && port != 0
}

func parseAddress(text string) (model.Address, bool) {
	hostText, portText, err := net.SplitHostPort(text)
	if hostText == "" {
		hostText = "0.0.0.0"
	}
	host, hostOK := parseHost(hostText)
	port, portOK := parsePort(portText)
	return withPort(host, port), err == nil && hostOK && portOK
}

func withPort(h model.Host, port uint64) model.Address {
	return model.Address(net.JoinHostPort(string(h), strconv.FormatUint(port, 10)))
}

// ip is not valid if the host is a name.
func ip(h model.Host) netip.Addr {
	ip, _ := netip.ParseAddr(string(h))
	return ip
}

func isName(h model.Host) bool     { return h != "" && !ip(h).IsValid() }
func isWildcard(h model.Host) bool { return ip(h).IsUnspecified() }
func isLoopback(h model.Host) bool { return h == "localhost" || ip(h).IsLoopback() }

// machine is the same for all loopback addresses.
func machine(h model.Host) model.Host {
	if isLoopback(h) {
		return "localhost"
	}
	return h
}

func (f field) domainName() model.DomainName {
	return read(f, "a DNS name such as dr.example.com", parseDomainName)
}

func (f field) host() model.Host {
	return read(f, "an IP address or a host name, with no port", func(text string) (model.Host, bool) {
		host, ok := parseHost(text)
		return host, ok && !isWildcard(host)
	})
}

// listener reads an address that is only listened on, so it may be a wildcard.
func (f field) listener() model.Address {
	return read(f, `host:port with a port from 1 to 65535, such as "10.0.1.5:7400" or "[fd00::5]:7400"`, parseAddress)
}

// address reads an address that others connect to.
func (f field) address() model.Address {
	address := f.listener()
	if isWildcard(address.Host()) {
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
