package facts

import (
	"iter"
	"net/netip"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/base/hostlist"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// This file answers questions about the machines that a job runs on.

// hosts yields each rank and its host.
func (j *Job) hosts() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		rank := 0
		for host := range classes.TableOf(j.Snapshot).Hosts() {
			if !yield(rank, host) {
				return
			}
			rank++
		}
	}
}

// HostsOf returns the known hosts of some ranks, in the order of those.
func (j *Job) HostsOf(ranks snapshot.RankSet) (hosts []string) {
	seen := map[string]bool{"": true}
	for rank, host := range j.hosts() {
		if !seen[host] && ranks.Contains(rank) {
			seen[host], hosts = true, append(hosts, host)
		}
	}
	return hosts
}

// RanksOn returns the ranks of some hosts. A launcher and a node may spell a name differently.
func (j *Job) RanksOn(hosts []string) snapshot.RankSet {
	wanted := map[string]bool{}
	for _, host := range hosts {
		wanted[hostlist.Short(host)] = true
	}
	return setOf(func(yield func(int) bool) {
		last, isWanted := "", false
		for rank, host := range j.hosts() {
			if host != last {
				last, isWanted = host, wanted[hostlist.Short(host)]
			}
			if isWanted && !yield(rank) {
				return
			}
		}
	})
}

// OddNodes returns the one or two nodes whose ranks are just the given ones, if at least as many nodes are not among them.
func (j *Job) OddNodes(ranks snapshot.RankSet) []string {
	const most = 2
	if ranks.IsZero() || ranks.Max() >= j.Len() || ranks.Len() == j.Len() {
		return nil
	}
	hosts := j.HostsOf(ranks)
	if len(hosts) == 0 || len(hosts) > most || !j.RanksOn(hosts).Equal(ranks) || len(j.HostsOf(j.World().Minus(ranks))) < len(hosts) {
		return nil
	}
	return hosts
}

// Halted returns the ranks that cannot run: those that were stopped or frozen at both looks, or in uninterruptible
// I/O without running in between. One look shows that only of a rank that is stopped in the library.
func (j *Job) Halted() snapshot.RankSet {
	const stirring = 2000 // microseconds
	suspects := j.Where(func(r *proof.Class) bool {
		return r.Role == proof.Active && (r.State == snapshot.StateStopped || r.State == snapshot.StateIO)
	})
	return Filter(suspects, func(rank int) bool {
		now := j.Rank(rank)
		if now.State == snapshot.StateStopped && now.Call != nil {
			return true
		}
		if !j.LookedTwice() || now.Moved || j.Snapshot.Earlier.At(rank).State != now.State {
			return false
		}
		before := j.EarlierThreads(rank)
		return now.State == snapshot.StateStopped || (len(now.Threads) > 0 && len(before) > 0 && now.Threads[0].CPUMicros-before[0].CPUMicros < stirring)
	})
}

// DaemonsByHost returns the job's daemons in an order that does not depend on which node answered first.
func (j *Job) DaemonsByHost() []snapshot.Daemon {
	return slices.SortedStableFunc(slices.Values(j.Snapshot.Daemons), func(a, b snapshot.Daemon) int { return strings.Compare(a.Host, b.Host) })
}

// Networks yields the nodes whose network was read, each once.
func (j *Job) Networks() iter.Seq2[string, *snapshot.Network] {
	return func(yield func(string, *snapshot.Network) bool) {
		seen := map[string]bool{}
		for _, d := range j.DaemonsByHost() {
			if d.Network == nil || seen[d.Host] {
				continue
			}
			if seen[d.Host] = true; !yield(d.Host, d.Network) {
				return
			}
		}
	}
}

// Prefix parses an address. One that is damaged gives a prefix that is not valid.
func Prefix(a snapshot.Address) netip.Prefix {
	prefix, _ := netip.ParsePrefix(a.Prefix)
	return prefix
}

// CommonInterface returns an interface on which the first two nodes have different addresses
// in one network, other than that of an address to avoid; or "". If only one node was read, it must have no other.
func (j *Job) CommonInterface(avoid snapshot.Address) string {
	var first *snapshot.Network
	for _, second := range j.Networks() {
		if first == nil {
			first = second
			continue
		}
		for _, a := range first.Addresses {
			if own := Prefix(a); a.Interface != avoid.Interface && slices.ContainsFunc(second.Addresses, func(b snapshot.Address) bool {
				return b.Interface == a.Interface && own.Contains(Prefix(b).Addr()) && own.Addr() != Prefix(b).Addr()
			}) {
				return a.Interface
			}
		}
		return ""
	}
	if first != nil && len(first.Addresses) == 1 && first.Addresses[0].Interface != avoid.Interface {
		return first.Addresses[0].Interface
	}
	return ""
}

// SettingsAvoid reports whether the ranks have been told not to use an address.
func (j *Job) SettingsAvoid(a snapshot.Address) bool {
	names := func(list string) bool {
		return slices.ContainsFunc(strings.Split(list, ","), func(item string) bool {
			network, err := netip.ParsePrefix(item)
			return item == a.Interface || (err == nil && network.Contains(Prefix(a).Addr()))
		})
	}
	return slices.ContainsFunc(j.Snapshot.Setups, func(s snapshot.Setup) bool {
		include := s.Env["OMPI_MCA_btl_tcp_if_include"]
		return (include != "" && !names(include)) || names(s.Env["OMPI_MCA_btl_tcp_if_exclude"])
	})
}
