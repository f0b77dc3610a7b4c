package authoritative

import (
	"log/slog"

	"github.com/miekg/dns"
)

// acceptRequests lets updates reach the handler, which refuses them, and drops
// responses, since answering one could start a loop between two servers.
func acceptRequests(header dns.Header) dns.MsgAcceptAction {
	const responseBit = 1 << 15
	if header.Bits&responseBit != 0 {
		return dns.MsgIgnore
	}
	return dns.MsgAccept
}

// handler fills in the reply to a well-formed query and returns its code. Its
// methods deal with everything about a message but the question.
type handler func(question dns.Question, reply *dns.Msg) (rcode int)

// ServeDNS answers over TCP. A client that gets no reply asks again.
func (h handler) ServeDNS(client dns.ResponseWriter, query *dns.Msg) {
	_ = client.WriteMsg(h.reply(query, true))
}

func (h handler) reply(query *dns.Msg, stream bool) (reply *dns.Msg) {
	// The library does not recover, and this process does more than DNS.
	defer func() {
		if cause := recover(); cause != nil {
			reply = new(dns.Msg).SetRcode(query, dns.RcodeServerFailure)
			slog.Error("answering a DNS query panicked", "question", query.Question, "panic", cause)
		}
	}()
	reply = new(dns.Msg).SetReply(query)
	reply.Rcode = h.dispatch(query, reply)

	size := dns.MinMsgSize
	if options := query.IsEdns0(); options != nil {
		size = min(max(size, int(options.UDPSize())), maxUDPSize)
		reply.SetEdns0(maxUDPSize, options.Do())
	}
	if stream {
		size = dns.MaxMsgSize
	}
	reply.Truncate(size)
	return reply
}

func (h handler) dispatch(query, reply *dns.Msg) int {
	options := query.IsEdns0()
	switch {
	case query.Opcode == dns.OpcodeUpdate || query.Opcode == dns.OpcodeNotify:
		return dns.RcodeRefused
	case query.Opcode != dns.OpcodeQuery:
		return dns.RcodeNotImplemented
	case len(query.Question) != 1:
		return dns.RcodeFormatError
	case options != nil && options.Version() != 0:
		return dns.RcodeBadVers
	}
	question := query.Question[0]
	if question.Qclass != dns.ClassINET || question.Qtype == dns.TypeAXFR || question.Qtype == dns.TypeIXFR {
		return dns.RcodeRefused
	}
	return h(question, reply)
}
