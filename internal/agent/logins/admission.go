package logins

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/hba"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
)

// admission is what the client's line and the proxy's ask for together.
type admission struct {
	method hba.Method
	// onlySCRAM is set if either line would turn down an MD5 secret.
	onlySCRAM bool
	// plain is set if the proxy must connect without TLS.
	plain bool
}

// admit finds the lines of both addresses. PostgreSQL sees only the proxy's, so the client's is enforced here alone.
func admit(ctx context.Context, rules hba.Rules, w hba.World, proxy netip.Addr, c api.ProxyClient, groups []string) (admission, error) {
	client := hba.Connection{
		User: string(c.User), Database: string(c.Database), Groups: groups, Address: c.Address.Unmap(), TLS: c.TLS, Physical: c.Physical,
	}
	carrier := client
	carrier.Address, carrier.TLS = proxy.Unmap(), true
	// A line for loopback means the database's host, not the proxy's.
	if client.Address.IsLoopback() && !carrier.Address.IsLoopback() {
		client.Address = carrier.Address
	}
	if model.IsOwnRole(client.User) {
		return admission{}, refuse(notAuthorized, "%s", turnedAway(hba.Reject, client))
	}
	theirs, err := rules.Match(ctx, client, w)
	if err != nil {
		return admission{}, err
	} else if closed(theirs) {
		return admission{}, refuse(notAuthorized, "%s", turnedAway(theirs.Method, client))
	}
	ours, plain, err := carrierLine(ctx, rules, w, carrier)
	if err != nil {
		return admission{}, err
	}
	way := admission{method: theirs.Method, onlySCRAM: theirs.Method == hba.SCRAM || ours.Method == hba.SCRAM, plain: plain}
	if theirs.Method == hba.Trust {
		way.method = ours.Method
	}
	if why := obstacle(theirs, ours, client.Address == carrier.Address); why != "" {
		return admission{}, refuse(notAuthorized, "%s (%s, the proxy's address %s)", why, describe(client), carrier.Address)
	}
	return way, nil
}

// carrierLine finds the line that admits the proxy with TLS, or else without.
func carrierLine(ctx context.Context, rules hba.Rules, w hba.World, carrier hba.Connection) (_ hba.Verdict, plain bool, _ error) {
	secured, err := rules.Match(ctx, carrier, w)
	if err != nil || !closed(secured) {
		return secured, false, err
	}
	unsecured := carrier
	unsecured.TLS = false
	if line, err := rules.Match(ctx, unsecured, w); err != nil || !closed(line) {
		return line, true, err
	}
	return secured, false, refuse(notAuthorized, "%s; that is the proxy's address, which pg_hba.conf must admit as well as the client's",
		turnedAway(secured.Method, carrier))
}

func closed(v hba.Verdict) bool { return v.Method == hba.NoEntry || v.Method == hba.Reject }

// relayed reports whether only PostgreSQL can check a method's passwords.
func relayed(m hba.Method) bool { return m == hba.LDAP || m == hba.RADIUS || m == hba.PAM }

// obstacle says why a proxy cannot carry a login between two lines, or nothing.
func obstacle(client, proxy hba.Verdict, sameAddress bool) string {
	for _, v := range []hba.Verdict{client, proxy} {
		switch {
		case v.Method == hba.Unclear:
			return fmt.Sprintf("line %d of %s may apply, and failoverd does not understand it", v.Line, pgconf.HBAFile)
		case !relayed(v.Method) && !slices.Contains([]hba.Method{hba.Trust, hba.SCRAM, hba.MD5, hba.Password}, v.Method):
			return fmt.Sprintf("%s authentication cannot work through a proxy", v.Method)
		case slices.ContainsFunc(v.Options, func(option string) bool { return strings.HasPrefix(option, "clientcert=") }):
			return "authentication with clientcert cannot work through a proxy"
		case v.Method == hba.PAM && !sameAddress:
			return "pam authentication cannot work through a proxy on another host than the client's, since PAM may judge the address"
		}
	}
	switch {
	case client.Method == hba.Trust:
	case relayed(client.Method) && (client.Method != proxy.Method || !slices.Equal(client.Options, proxy.Options)):
		return fmt.Sprintf("%s authentication cannot work through a proxy unless the proxy's line of pg_hba.conf "+
			"has the same method and options", client.Method)
	case client.Method != proxy.Method && (relayed(proxy.Method) || proxy.Method == hba.Password):
		return fmt.Sprintf("%s authentication cannot work through a proxy whose own line of pg_hba.conf asks for %s",
			client.Method, proxy.Method)
	}
	return ""
}

// turnedAway has PostgreSQL's own words.
func turnedAway(method hba.Method, c hba.Connection) string {
	switch {
	case method == hba.Reject && c.Physical:
		return "pg_hba.conf rejects replication connection for " + describe(c)
	case method == hba.Reject:
		return "pg_hba.conf rejects connection for " + describe(c)
	case c.Physical:
		return "no pg_hba.conf entry for replication connection from " + describe(c)
	}
	return "no pg_hba.conf entry for " + describe(c)
}

func describe(c hba.Connection) string {
	text := "host " + named(c.Address.String()) + ", user " + named(c.User)
	if !c.Physical {
		text += ", database " + named(c.Database)
	}
	if c.TLS {
		return text + ", SSL encryption"
	}
	return text + ", no encryption"
}
