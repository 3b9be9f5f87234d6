package detect

import (
	"net/netip"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/snapshot"
)

// This file finds a connection that a job needs, and that is not being made.

// Obstacle is what keeps a connection from being made.
type Obstacle int

// The obstacles.
const (
	// NoAnswer is a connection that is asked for in vain.
	NoAnswer Obstacle = iota
	// SharedAddress is an address that several nodes own, so that each reaches only itself there.
	SharedAddress
	// NameIsLoopback is the launcher's name, as another node resolves it.
	NameIsLoopback
	// ListensOnLoopback is ranks that have taken their node's name for its address.
	ListensOnLoopback
)

// Break is such a connection.
type Break struct {
	Obstacle Obstacle
	// CutOff are the ranks that it concerns.
	CutOff snapshot.RankSet
	// Hosts are the nodes on which it shows. The rest is about the first.
	Hosts []string
	// Attempt is nil unless a process is seen to try. That is Daemon, or if that is nil, Rank.
	Attempt *snapshot.Attempt
	Daemon  *snapshot.Daemon
	Rank    int
	// Address is the one that is tried, or shared, and Owner the node that has it, if that is known.
	Address snapshot.Address
	Owner   string
	// Certain is set if the job is seen to use the connection, and otherwise it only explains a wait that has no other cause.
	Certain bool
}

// Breaks returns what stands in the way of a job's connections, the surest first.
func Breaks(j *facts.Job) []Break {
	all := slices.Concat(daemonsCutOff(j), ranksUnanswered(j), sharedAddress(j), listenersOnLoopback(j))
	isDoubtful := func(b Break) bool { return !b.Certain }
	doubtful := slices.DeleteFunc(slices.Clone(all), func(b Break) bool { return b.Certain })
	return append(slices.DeleteFunc(all, isDoubtful), doubtful...)
}

func daemonsCutOff(j *facts.Job) []Break {
	var b Break
	for _, d := range j.DaemonsByHost() {
		if d.Unanswered == nil {
			continue
		}
		if b.Daemon == nil {
			b = Break{Daemon: &d, Attempt: d.Unanswered, Certain: true}
		}
		b.Hosts = append(b.Hosts, d.Host)
	}
	if b.Daemon == nil {
		return nil
	}
	b.Hosts = slices.Compact(b.Hosts)
	if b.Attempt.Loopback != "" {
		b.Obstacle = NameIsLoopback
	}
	b.Owner, b.Address = ownerOf(j, b.Attempt)
	b.CutOff = j.RanksOn(b.Hosts)
	if b.Daemon.Starting {
		b.CutOff = j.Where(func(r *proof.Class) bool { return r.Role == proof.Unseen })
		if b.CutOff.IsZero() && j.Len() > 0 { // the job does not need that node
			return nil
		}
	}
	return []Break{b}
}

func ranksUnanswered(j *facts.Job) []Break {
	// A rank that does not wait in the library has a connection of the program's own, as to a licence server.
	ranks := j.Where(func(r *proof.Class) bool { return r.Unanswered && len(r.Waits) > 0 })
	if ranks.IsZero() {
		return nil
	}
	b := Break{CutOff: ranks, Hosts: j.HostsOf(ranks), Rank: ranks.Min(), Attempt: j.Rank(ranks.Min()).Unanswered}
	b.Owner, b.Address = ownerOf(j, b.Attempt)
	b.Certain = b.Owner != ""
	return []Break{b}
}

// ownerOf returns the node of the job that has the address of an attempt.
func ownerOf(j *facts.Job, a *snapshot.Attempt) (host string, address snapshot.Address) {
	to, _ := netip.ParseAddrPort(a.To) // a name is no node's address
	for host, network := range j.Networks() {
		for _, address := range network.Addresses {
			if to.IsValid() && facts.Prefix(address).Addr() == to.Addr() {
				return host, address
			}
		}
	}
	return "", snapshot.Address{}
}

func sharedAddress(j *facts.Job) (breaks []Break) {
	index := map[netip.Addr]int{}
	for host, network := range j.Networks() {
		for _, address := range network.Addresses {
			addr := facts.Prefix(address).Addr()
			if !network.Listening || !addr.IsValid() || j.SettingsAvoid(address) {
				continue
			}
			if _, seen := index[addr]; !seen {
				index[addr], breaks = len(breaks), append(breaks, Break{Obstacle: SharedAddress, Address: address})
			}
			b := &breaks[index[addr]]
			b.Hosts, b.Certain = append(b.Hosts, host), b.Certain || address.Dropped
		}
	}
	// Nodes that have every address in common are one machine, whose containers have names of their own.
	// Of the libraries, only Open MPI's own TCP uses all the addresses that it finds.
	oneMachine := !slices.ContainsFunc(breaks, func(b Break) bool { return len(b.Hosts) == 1 })
	usesAll := j.AnyRank(func(r *proof.Class) bool { return r.Queues.Engine == "ob1" && !r.RDMA })
	breaks = slices.DeleteFunc(breaks, func(b Break) bool { return oneMachine || len(b.Hosts) < 2 || (!b.Certain && !usesAll) })
	for i := range breaks {
		breaks[i].CutOff = j.RanksOn(breaks[i].Hosts)
	}
	return breaks
}

func listenersOnLoopback(j *facts.Job) []Break {
	b := Break{Obstacle: ListensOnLoopback}
	for host, network := range j.Networks() {
		if network.Loopback == "" {
			continue
		}
		if b.Hosts = append(b.Hosts, host); len(b.Hosts) == 1 {
			b.Address.Prefix = network.Loopback
		}
	}
	if b.Hosts == nil || j.AnyRank(func(r *proof.Class) bool { return r.RDMA }) || j.RanksOn(b.Hosts[:1]).Len() == j.Len() {
		return nil
	}
	b.CutOff = j.RanksOn(b.Hosts)
	for r := range j.ClassesAmong(b.CutOff) {
		b.Certain = b.Certain || r.Starting()
	}
	return []Break{b}
}
