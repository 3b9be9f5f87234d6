package procfs

import (
	"bufio"
	"encoding/hex"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/snapshot"
)

// Socket is a TCP socket.
type Socket struct {
	Local, Remote netip.AddrPort
	Established   bool
	// Unacknowledged bytes have been sent Retries times more.
	Unacknowledged, Retries int64
}

// TCP returns the sockets of a process's network, by inode.
func TCP(pid int) map[uint64]Socket {
	sockets := map[uint64]Socket{}
	for _, table := range []string{"net/tcp", "net/tcp6"} {
		file, err := os.Open(Path(pid, table))
		if err != nil {
			continue // the kernel lacks the protocol, or the process has gone
		}
		for lines := bufio.NewScanner(file); lines.Scan(); {
			if inode, s := parseSocket(lines.Text()); inode != 0 {
				sockets[inode] = s
			}
		}
		file.Close()
	}
	return sockets
}

// Undelivered returns, by inode, the TCP sockets of a process's network whose
// peers have not acknowledged all that was sent to them.
func Undelivered(pid int) map[uint64]snapshot.Undelivered {
	sockets := map[uint64]snapshot.Undelivered{}
	for inode, s := range TCP(pid) {
		if s.Unacknowledged > 0 && s.Remote.Port() != 0 {
			sockets[inode] = snapshot.Undelivered{To: s.Remote.Addr().String(), Bytes: s.Unacknowledged, Retries: s.Retries}
		}
	}
	return sockets
}

// ConnectsOut reports whether a process has an open TCP connection other than by loopback.
func ConnectsOut(pid int) bool {
	sockets := TCP(pid)
	return slices.ContainsFunc(Sockets(pid), func(inode uint64) bool { return sockets[inode].Established && sockets[inode].leadsOut() })
}

func (s Socket) leadsOut() bool {
	peer := s.Remote.Addr()
	return peer.IsValid() && !peer.IsLoopback() && !peer.IsUnspecified()
}

// parseSocket returns inode 0 for a line that is not about an open socket.
func parseSocket(line string) (inode uint64, s Socket) {
	const localAt, peerAt, stateAt, queuesAt, retriesAt, inodeAt = 1, 2, 3, 4, 6, 9
	fields := strings.Fields(line)
	if len(fields) <= inodeAt {
		return 0, s
	}
	s.Local, s.Remote, s.Established = parseEndpoint(fields[localAt]), parseEndpoint(fields[peerAt]), fields[stateAt] == "01"
	sent, _, _ := strings.Cut(fields[queuesAt], ":")
	s.Unacknowledged, _ = strconv.ParseInt(sent, 16, 64)
	s.Retries, _ = strconv.ParseInt(fields[retriesAt], 16, 64)
	inode, _ = strconv.ParseUint(fields[inodeAt], 10, 64)
	return inode, s
}

// parseEndpoint returns an address that is not valid for text that is malformed.
func parseEndpoint(text string) netip.AddrPort {
	host, port, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(host)
	for word := range slices.Chunk(raw, 4) {
		slices.Reverse(word)
	}
	addr, _ := netip.AddrFromSlice(raw)
	number, _ := strconv.ParseUint(port, 16, 16)
	return netip.AddrPortFrom(addr.Unmap(), uint16(number))
}

// SocketInode returns the inode that a link in /proc/PID/fd names, or 0 if it is no socket.
func SocketInode(link string) uint64 {
	number, _ := strings.CutPrefix(link, "socket:[")
	inode, _ := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64)
	return inode
}

// Sockets returns the inodes of the sockets that a process has open.
func Sockets(pid int) (inodes []uint64) {
	for _, f := range OpenFiles(pid) {
		if inode := SocketInode(f.Link); inode != 0 {
			inodes = append(inodes, inode)
		}
	}
	return inodes
}
