package authoritative

import (
	"slices"

	"github.com/miekg/dns"
)

// respond answers one question. Records repeat the question's spelling, because
// resolvers vary its letter case to detect forged replies.
func (s *Server) respond(question dns.Question, reply *dns.Msg) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.zones)+len(s.otherZones) == 0 {
		return dns.RcodeServerFailure
	}
	name := dns.CanonicalName(question.Name)
	zone, ours := s.index.zoneOf(name)
	closer := func(other string) bool { return len(other) > len(zone.name) && dns.IsSubDomain(other, name) }
	if !ours || slices.ContainsFunc(s.otherZones, closer) {
		return dns.RcodeRefused
	}
	if name == zone.name && (question.Qtype == dns.TypeSOA || question.Qtype == dns.TypeNS) {
		s.describe(zone, question, reply)
		return dns.RcodeSuccess
	}

	node, exists := s.index.nodes[name]
	if !s.canAnswer(node) || (!exists && !s.current) {
		return dns.RcodeServerFailure
	}
	reply.Authoritative = true
	reply.Answer = node.records(question.Name, question.Qtype)
	if len(reply.Answer) == 0 {
		ttl := uint32(negativeTTL)
		if node.owned {
			// A failover may move the name to the other address family.
			ttl = min(ttl, node.ttl)
		}
		reply.Ns = []dns.RR{zone.soa(zone.name, ttl)}
	}
	if !exists {
		return dns.RcodeNameError
	}
	return dns.RcodeSuccess
}

func (s *Server) canAnswer(n node) bool {
	return !n.aimless && (!n.owned || s.trusted[n.service])
}

// describe answers for a zone's own SOA or NS records.
func (s *Server) describe(z zone, question dns.Question, reply *dns.Msg) {
	reply.Authoritative = true
	switch {
	case question.Qtype == dns.TypeSOA:
		reply.Answer = []dns.RR{z.soa(question.Name, negativeTTL)}
	case len(z.nameServers) == 0:
		reply.Ns = []dns.RR{z.soa(z.name, negativeTTL)}
	default:
		for _, host := range z.nameServers {
			reply.Answer = append(reply.Answer, &dns.NS{Hdr: header(question.Name, dns.TypeNS, nameServerTTL), Ns: host})
			if glue := s.index.nodes[host]; s.canAnswer(glue) && glue.alias == "" {
				reply.Extra = append(reply.Extra, glue.records(host, dns.TypeANY)...)
			}
		}
	}
}
