package node

import (
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// This file reads what the kernel says of a job's TCP connections.

// networks has the sockets of each network namespace, read once for a look. A rank may have a container of its own.
type networks map[string]*network

type network struct {
	sockets []procfs.Socket
	byInode map[uint64]procfs.Socket
	// troubled is set if some socket waits for its other end.
	troubled bool
}

func (all networks) of(pid int) *network {
	name := procfs.NetworkOf(pid)
	if all[name] == nil {
		sockets := procfs.AllTCP(pid)
		all[name] = &network{sockets, procfs.ByInode(sockets), slices.ContainsFunc(sockets, procfs.Socket.Waits)}
	}
	return all[name]
}

// isCalm reports whether no socket of pdbg's own network has data under way, if the kernel tells
// that. It does so in a tenth of the time that it takes to write the tables.
func isCalm() bool {
	seen := 0
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		sockets, err := netlink.SocketDiagTCP(family)
		if err != nil || slices.ContainsFunc(sockets, func(s *netlink.Socket) bool { return s.WQueue > 0 && s.ID.DestinationPort != 0 }) {
			return false
		}
		seen += len(sockets)
	}
	return seen > 0
}

// socketsOf returns a process's TCP sockets, the oldest first.
func (all networks) socketsOf(pid int) (sockets []procfs.Socket) {
	byInode := all.of(pid).byInode
	for _, inode := range procfs.Sockets(pid) {
		if s, isTCP := byInode[inode]; isTCP {
			sockets = append(sockets, s)
		}
	}
	return sockets
}

// waitsOf returns the worst of a process's connections that have data under way, and of those that are not being answered.
func (all networks) waitsOf(pid int) (data *snapshot.Undelivered, attempt *snapshot.Attempt) {
	const fewestTries = 3 // over some seconds; a busy server drops one now and then
	if !all.of(pid).troubled {
		return nil, nil
	}
	for _, s := range all.socketsOf(pid) {
		if s.Waits() && (data == nil || s.Retries > data.Retries) {
			data = &snapshot.Undelivered{To: s.Remote.Addr().String(), Bytes: s.Unacknowledged, Retries: s.Retries}
		}
		if tries := 1 + s.Retries; s.State == procfs.Connecting && tries >= fewestTries && (attempt == nil || tries > attempt.Tries) {
			attempt = &snapshot.Attempt{To: s.Remote.String(), Tries: tries}
		}
	}
	return data, attempt
}

// noteWaits marks the ranks whose messages may be on their way over TCP, loopback
// included. It comes after their looks, to cover all that they had sent by then.
func (all networks) noteWaits(ranks []snapshot.Rank) {
	own, calm := procfs.NetworkOf(os.Getpid()), isCalm()
	for i := range ranks {
		if r := &ranks[i]; r.State != snapshot.StateExited && (!calm || own == "" || procfs.NetworkOf(r.PID) != own) {
			r.Undelivered, r.Unanswered = all.waitsOf(r.PID)
		}
	}
}

// noteNodes adds to the daemons what they try to connect to, and to one in each network how that is connected.
func (all networks) noteNodes(part *snapshot.Job) {
	byNetwork := map[string][]*snapshot.Daemon{}
	for i := range part.Daemons {
		d := &part.Daemons[i]
		if name := procfs.NetworkOf(d.PID); name != "" && d.State != snapshot.StateExited {
			_, d.Unanswered = all.waitsOf(d.PID)
			byNetwork[name] = append(byNetwork[name], d)
		}
	}
	for name, daemons := range byNetwork {
		var inherited []procfs.Socket // as Hydra's ranks do its listening socket
		for _, d := range daemons {
			inherited = append(inherited, all.socketsOf(d.PID)...)
		}
		var listeners []netip.AddrPort
		for _, r := range part.Ranks {
			if r.State == snapshot.StateExited || procfs.NetworkOf(r.PID) != name {
				continue
			}
			for _, s := range all.socketsOf(r.PID) {
				if s.State == procfs.Listening && !slices.Contains(inherited, s) {
					listeners = append(listeners, s.Local)
				}
			}
		}
		d := daemons[len(daemons)-1]
		d.Network = &snapshot.Network{Listening: len(listeners) > 0, Loopback: onlyLoopback(d.Host, listeners)}
		within(d.PID, "net", func() { d.Network.Addresses = all[name].addresses(listeners) })
	}
}

// onlyLoopback returns the loopback address that a host's name resolves to, if its ranks have bound themselves to that and to no other.
func onlyLoopback(host string, listeners []netip.AddrPort) string {
	bound := slices.DeleteFunc(slices.Clone(listeners), func(l netip.AddrPort) bool { return l.Addr().IsUnspecified() })
	if len(bound) == 0 || slices.ContainsFunc(bound, func(l netip.AddrPort) bool { return l.Addr() != bound[0].Addr() }) ||
		!bound[0].Addr().IsLoopback() || find.Loopback(host) != bound[0].Addr() {
		return ""
	}
	return bound[0].Addr().String()
}

// addresses returns those of the calling thread's network, given where the ranks listen.
func (n *network) addresses(listeners []netip.AddrPort) (all []snapshot.Address) {
	const most = 32
	interfaces, _ := net.Interfaces() // without them nothing is said of addresses
	for _, device := range interfaces {
		if device.Flags&net.FlagUp == 0 || device.Flags&net.FlagLoopback != 0 {
			continue
		}
		addresses, _ := device.Addrs()
		for _, address := range addresses {
			prefix, err := netip.ParsePrefix(address.String())
			if err != nil || (prefix.Addr().Is6() && !prefix.Addr().IsGlobalUnicast()) || len(all) == most {
				continue
			}
			dropped := slices.ContainsFunc(n.sockets, func(s procfs.Socket) bool {
				return s.State == procfs.Closed && s.Local.Addr() == prefix.Addr() && s.Remote.Addr() == prefix.Addr() &&
					slices.ContainsFunc(listeners, func(l netip.AddrPort) bool { return l.Port() == s.Local.Port() || l.Port() == s.Remote.Port() })
			})
			all = append(all, snapshot.Address{Interface: device.Name, Prefix: prefix.String(), Dropped: dropped})
		}
	}
	return all
}

// mayBeCutOff reports whether a job spans nodes, and has no rank here yet or one that stands still.
func (j *job) mayBeCutOff() bool {
	if len(j.ranks) == 0 {
		return true
	}
	for _, r := range j.ranks {
		if r.live() && r.opened != nil && r.opened.StoodStill() {
			return !j.isAllHere()
		}
	}
	return false
}

// isAllHere reports whether the job is known to have no rank on another node. Not every launcher
// tells its ranks the job's size, and nodes that are containers may show each other's processes.
func (j *job) isAllHere() bool {
	local := j.found.LocalSize
	return len(j.ranks) == len(j.found.Ranks) && j.found.Launcher != 0 && (local == 0 || local == len(j.ranks))
}

// isStartingUp reports whether a rank is in its library's start-up.
func isStartingUp(r snapshot.Rank) bool {
	return r.Call != nil && commlib.ClassOf(r.Call.Name) == commlib.Init
}

// withoutRanks returns what a job that has no rank on this machine does have here, or nil.
func withoutRanks(id string) *snapshot.Job {
	if part := find.Remains(id); part != nil {
		return part
	}
	part := &snapshot.Job{ID: id, Daemons: startingDaemons(id)}
	if part.Daemons == nil {
		return nil
	}
	networks{}.noteNodes(part)
	return part
}
