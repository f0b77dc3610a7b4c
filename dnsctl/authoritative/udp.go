package authoritative

import (
	"encoding/binary"
	"errors"
	"net"

	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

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
