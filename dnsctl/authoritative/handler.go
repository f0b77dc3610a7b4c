package authoritative

import (
	"encoding/binary"
	"errors"
	"log/slog"
	"net"

	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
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

// serveUDP answers one packet at a time until the socket is closed. A flood so
// gets one core at most, and the kernel drops the excess. The library's server
// starts a goroutine for each packet, without limit.
func (h handler) serveUDP(conn *net.UDPConn) error {
	exchange := exchangeAtOneAddress
	if conn.LocalAddr().(*net.UDPAddr).IP.IsUnspecified() {
		// The socket may have only one of the families.
		err4 := ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst|ipv4.FlagInterface, true)
		err6 := ipv6.NewPacketConn(conn).SetControlMessage(ipv6.FlagDst|ipv6.FlagInterface, true)
		if err4 != nil && err6 != nil {
			return err4
		}
		exchange = exchangeAtAnyAddress
	}
	in, out := make([]byte, maxUDPSize), make([]byte, maxUDPSize)
	answer := func(packet []byte) []byte { return h.answerPacket(packet, out) }
	for {
		if err := exchange(conn, in, answer); errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// A failure to reply is passed over: the client asks again.
func exchangeAtOneAddress(conn *net.UDPConn, buffer []byte, answer func([]byte) []byte) error {
	n, client, err := conn.ReadFromUDPAddrPort(buffer)
	if err != nil {
		return err
	}
	if reply := answer(buffer[:n]); reply != nil {
		_, _ = conn.WriteToUDPAddrPort(reply, client)
	}
	return nil
}

// exchangeAtAnyAddress replies from the address that was asked.
func exchangeAtAnyAddress(conn *net.UDPConn, buffer []byte, answer func([]byte) []byte) error {
	n, session, err := dns.ReadFromSessionUDP(conn, buffer)
	if err != nil {
		return err
	}
	if reply := answer(buffer[:n]); reply != nil {
		_, _ = dns.WriteToSessionUDP(conn, reply, session)
	}
	return nil
}

// answerPacket returns nil for a packet that gets no reply.
func (h handler) answerPacket(packet, buffer []byte) []byte {
	const headerSize = 12
	if len(packet) < headerSize || acceptRequests(dns.Header{Bits: binary.BigEndian.Uint16(packet[2:])}) != dns.MsgAccept {
		return nil
	}
	var reply *dns.Msg
	if query := new(dns.Msg); query.Unpack(packet) == nil {
		reply = h.reply(query, false)
	} else {
		reply = new(dns.Msg).SetRcodeFormatError(query)
	}
	packed, _ := reply.PackBuffer(buffer)
	return packed
}
