package hba

import (
	"context"
	"net/netip"
	"slices"
	"strings"
)

// Connection is what PostgreSQL knows of a client when it looks for its line.
type Connection struct {
	User, Database string
	// Groups are the roles of which the user is a member, itself among them. Being a superuser adds none.
	Groups  []string
	Address netip.Addr
	TLS     bool
	// Physical is set for physical replication. Logical replication is matched by its database.
	Physical bool
}

// World answers what the rules cannot. It is asked only when a line needs it.
type World struct {
	// Regexp matches a name with one of PostgreSQL's regular expressions, which are not Go's.
	Regexp  func(ctx context.Context, pattern, name string) (bool, error)
	Network Network
}

// Match returns the verdict of the first line that matches. An error means that there is no telling.
func (r Rules) Match(ctx context.Context, c Connection, w World) (Verdict, error) {
	// PostgreSQL's IPv6 sockets take only IPv6, so it never sees a mapped address.
	from := &origin{network: w.Network, address: c.Address.Unmap().WithZone("")}
	for _, l := range r.lines {
		switch l.kind {
		case "host", "hostnogssenc":
		case "hostssl", "hostnossl":
			if c.TLS != (l.kind == "hostssl") {
				continue
			}
		case "local", "hostgssenc":
			continue
		default:
			return Verdict{Method: Unclear, Line: l.verdict.Line}, nil
		}
		matches, err := r.anyOf(ctx, w, l.databases, c.Database, c.databaseKeyword)
		if matches {
			matches, err = r.anyOf(ctx, w, l.users, c.User, c.userKeyword)
		}
		if matches && l.hosts != nil {
			matches, err = l.hosts(ctx, from)
		}
		if err != nil {
			return Verdict{}, err
		} else if matches {
			return l.verdict, nil
		}
	}
	return Verdict{Method: NoEntry}, nil
}

// keyword judges a token that is not to be compared with a name, and leaves any other undecided.
type keyword func(token) (matches, decided bool)

func (r Rules) anyOf(ctx context.Context, w World, tokens []token, name string, special keyword) (bool, error) {
	for _, t := range tokens {
		matches, decided := special(t)
		if pattern, slash := strings.CutPrefix(t.text, "/"); !decided && slash && r.regexps {
			var err error
			if matches, err = w.Regexp(ctx, pattern, name); err != nil {
				return false, err
			}
		} else if !decided {
			matches = t.text == name
		}
		if matches {
			return true, nil
		}
	}
	return false, nil
}

func (c Connection) databaseKeyword(t token) (matches, decided bool) {
	switch {
	case c.Physical || t.is("replication"):
		return c.Physical && t.is("replication"), true
	case t.is("sameuser"):
		return c.Database == c.User, true
	case t.is("samerole"), t.is("samegroup"):
		return slices.Contains(c.Groups, c.Database), true
	}
	return t.is("all"), t.is("all")
}

func (c Connection) userKeyword(t token) (matches, decided bool) {
	if group, plus := strings.CutPrefix(t.text, "+"); plus && !t.quoted {
		return slices.Contains(c.Groups, group), true
	}
	return t.is("all"), t.is("all")
}
