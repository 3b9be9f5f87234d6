package procfs

import (
	"encoding/hex"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// SocketState is the kernel's number for the state of a TCP socket.
type SocketState uint8

// The states that pdbg tells apart. Closed is TIME-WAIT, which lasts a minute.
const (
	Established SocketState = 1
	Connecting  SocketState = 2
	Closed      SocketState = 6
	Listening   SocketState = 10
)

// Socket is a TCP socket.
type Socket struct {
	// Inode is 0 if no process has it open.
	Inode         uint64
	Local, Remote netip.AddrPort
	State         SocketState
	// Unacknowledged bytes have been sent Retries times more.
	Unacknowledged, Retries int64
}

// Waits reports whether the socket is open, and its other end has not acknowledged all that was sent to it.
func (s Socket) Waits() bool { return s.Inode != 0 && s.Unacknowledged > 0 && s.Remote.Port() != 0 }

// NetworkOf names a process's network namespace. It is empty if the process has gone.
func NetworkOf(pid int) string {
	name, _ := os.Readlink(Path(pid, "ns/net"))
	return name
}

// AllTCP returns the sockets of a process's network. For each table the kernel searches
// all of the machine's connections, which takes milliseconds however few there are.
func AllTCP(pid int) []Socket {
	var six []Socket
	var reading sync.WaitGroup
	if counts := ReadFields(Path(pid, "net/sockstat6")).Words("TCP6:"); len(counts) < 2 || counts[1] != "0" {
		reading.Go(func() { six = readSockets(Path(pid, "net/tcp6")) })
	}
	four := readSockets(Path(pid, "net/tcp"))
	reading.Wait()
	return append(four, six...)
}

func readSockets(table string) (sockets []Socket) {
	data, _ := Read(table, 32<<10) // the kernel may lack the protocol, or the process have gone
	for line := range strings.Lines(string(data)) {
		if s := parseSocket(line); s.Local.IsValid() {
			sockets = append(sockets, s)
		}
	}
	return sockets
}

// ByInode returns those of some sockets that are open.
func ByInode(sockets []Socket) map[uint64]Socket {
	open := map[uint64]Socket{}
	for _, s := range sockets {
		if s.Inode != 0 {
			open[s.Inode] = s
		}
	}
	return open
}

// TCP returns the open sockets of a process's network, by inode.
func TCP(pid int) map[uint64]Socket { return ByInode(AllTCP(pid)) }

// ConnectsOut reports whether a process has an open TCP connection other than by loopback.
func ConnectsOut(pid int) bool {
	sockets := TCP(pid)
	return slices.ContainsFunc(Sockets(pid), func(inode uint64) bool { return sockets[inode].State == Established && sockets[inode].leadsOut() })
}

func (s Socket) leadsOut() bool {
	peer := s.Remote.Addr()
	return peer.IsValid() && !peer.IsLoopback() && !peer.IsUnspecified()
}

// parseSocket returns no valid address for a line that is not about a socket.
func parseSocket(line string) (s Socket) {
	const localAt, peerAt, stateAt, queuesAt, retriesAt, inodeAt = 1, 2, 3, 4, 6, 9
	fields := strings.Fields(line)
	if len(fields) <= inodeAt {
		return s
	}
	state, _ := strconv.ParseUint(fields[stateAt], 16, 8)
	s.Local, s.Remote, s.State = parseEndpoint(fields[localAt]), parseEndpoint(fields[peerAt]), SocketState(state)
	sent, _, _ := strings.Cut(fields[queuesAt], ":")
	s.Unacknowledged, _ = strconv.ParseInt(sent, 16, 64)
	s.Retries, _ = strconv.ParseInt(fields[retriesAt], 16, 64)
	s.Inode, _ = strconv.ParseUint(fields[inodeAt], 10, 64)
	return s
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
