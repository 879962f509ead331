package server

import (
	"encoding/binary"
	"encoding/hex"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// mayBeUser reports whether the other end of a TCP connection could be a process of uid
// on this machine. In doubt it says yes.
func mayBeUser(local, remote net.Addr, uid int) bool {
	here := plain(local.(*net.TCPAddr).AddrPort())
	peer := plain(remote.(*net.TCPAddr).AddrPort())
	// The kernel's table is not a snapshot, so a busy one can skip a row.
	for range 3 {
		if owner, found := socketOwner(peer, here); found {
			return owner == uid || owner == unknownOwner
		}
	}
	return isOwnAddress(peer.Addr())
}

func plain(address netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(address.Addr().Unmap().WithZone(""), address.Port())
}

// unknownOwner owns a socket that its process has already closed.
const unknownOwner = -1

func socketOwner(from, to netip.AddrPort) (uid int, found bool) {
	const fromField, toField, uidField, inodeField = 1, 2, 7, 9
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		rows, _ := os.ReadFile(table) // a kernel without IPv6 has one table
		for row := range strings.Lines(string(rows)) {
			fields := strings.Fields(row)
			if len(fields) <= inodeField || kernelAddress(fields[fromField]) != from || kernelAddress(fields[toField]) != to {
				continue
			}
			uid, err := strconv.Atoi(fields[uidField])
			if err != nil || fields[inodeField] == "0" {
				return unknownOwner, true
			}
			return uid, true
		}
	}
	return 0, false
}

// kernelAddress parses an address and port in hex, the address as 32-bit words in the
// machine's byte order.
func kernelAddress(text string) netip.AddrPort {
	host, portText, _ := strings.Cut(text, ":")
	words, _ := hex.DecodeString(host)
	for i := 0; i+4 <= len(words); i += 4 {
		binary.NativeEndian.PutUint32(words[i:], binary.BigEndian.Uint32(words[i:]))
	}
	address, _ := netip.AddrFromSlice(words)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return plain(netip.AddrPortFrom(address, uint16(port)))
}

func isOwnAddress(address netip.Addr) bool {
	own, err := net.InterfaceAddrs()
	return err != nil || address.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	})
}
