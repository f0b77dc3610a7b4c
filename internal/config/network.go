package config

import (
	"net"
	"net/netip"
	"strconv"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/model"
)

func parseAddress(text string) (model.Address, bool) {
	hostText, portText, err := net.SplitHostPort(text)
	if hostText == "" {
		hostText = "0.0.0.0"
	}
	host, hostOK := model.ParseHost(hostText)
	port, portOK := model.ParsePort(portText)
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

func isName(h model.Host) bool { return h != "" && !ip(h).IsValid() }

// machine is the same for all loopback addresses.
func machine(h model.Host) model.Host {
	if h.IsLoopback() {
		return "localhost"
	}
	return h
}

func (f field) domainName() model.DomainName {
	return read(f, "a DNS name such as dr.example.com", model.ParseDomainName)
}

func (f field) host() model.Host {
	return read(f, "an IP address or a host name, with no port", func(text string) (model.Host, bool) {
		host, ok := model.ParseHost(text)
		return host, ok && !host.IsWildcard()
	})
}

// listener reads an address that is only listened on, so it may be a wildcard.
func (f field) listener() model.Address {
	return read(f, `host:port with a port from 1 to 65535, such as "10.0.1.5:7400" or "[fd00::5]:7400"`, parseAddress)
}

// address reads an address that others connect to.
func (f field) address() model.Address {
	address := f.listener()
	if address.Host().IsWildcard() {
		f.expected("a host that others can connect to, not a wildcard")
		return ""
	}
	return address
}

var userInfo = shape.NewPattern(`^[^/]*(?://)?[^/]*@`)

func (f field) url() string {
	if f.present() && userInfo().MatchString(f.node.Text) {
		// The value is not repeated, since it holds a secret.
		f.errorf("has a user name or password in it; expected a URL with neither, since this file holds no secrets")
		return ""
	}
	return f.satisfying("an http:// or https:// URL", model.IsURL)
}
