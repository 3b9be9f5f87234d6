package hindrance

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// overTCP finds the ranks that send much over TCP: to each other, or to other nodes past an idle network card.
func overTCP(ranks []snapshot.Rank, hasOtherNodes bool) (found []snapshot.Hindrance) {
	// Launchers and start-up send less than this.
	const leastSegments, leastBytes, idleMillis = 1000, 16 << 20, 10_000
	var sockets []*netlink.InetDiagTCPInfoResp
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		more, _ := netlink.SocketDiagTCPInfo(family) // where the kernel does not tell, nothing is claimed
		sockets = append(sockets, more...)
	}
	carries := func(s *netlink.InetDiagTCPInfoResp) bool {
		info := s.TCPInfo
		return info != nil && info.Last_data_sent < idleMillis && (info.Data_segs_out >= leastSegments || info.Bytes_acked >= leastBytes)
	}
	if !slices.ContainsFunc(sockets, carries) {
		return nil
	}
	owners := map[uint64]*snapshot.Rank{}
	for i, r := range ranks {
		for _, f := range procfs.OpenFiles(r.PID) {
			owners[procfs.SocketInode(f.Link)] = &ranks[i]
		}
	}
	delete(owners, 0)
	type end struct {
		address string
		port    uint16
	}
	ends := map[[2]end]uint64{} // the inode of each socket, by its own end and the other
	for _, s := range sockets {
		id := s.InetDiagMsg.ID
		ends[[2]end{{id.Source.String(), id.SourcePort}, {id.Destination.String(), id.DestinationPort}}] = uint64(s.InetDiagMsg.INode)
	}
	onNode, pastCard := snapshot.Hindrance{Reason: snapshot.ReasonTCPOnNode}, snapshot.Hindrance{Reason: snapshot.ReasonIdleCard, Name: activeCard()}
	for _, s := range sockets {
		r, id := owners[uint64(s.InetDiagMsg.INode)], s.InetDiagMsg.ID
		if r == nil || !carries(s) || commlib.HasOnlyTCP(r.Queues.Engine) {
			continue
		}
		other, isLocal := ends[[2]end{{id.Destination.String(), id.DestinationPort}, {id.Source.String(), id.SourcePort}}]
		if owners[other] != nil && owners[other] != r {
			onNode.Ranks, onNode.Bytes = with(onNode.Ranks, r.Rank), onNode.Bytes+s.TCPInfo.Bytes_acked
		} else if !isLocal && hasOtherNodes && pastCard.Name != "" && !r.RDMA {
			pastCard.Ranks, pastCard.Bytes = with(pastCard.Ranks, r.Rank), pastCard.Bytes+s.TCPInfo.Bytes_acked
		}
	}
	return slices.DeleteFunc([]snapshot.Hindrance{onNode, pastCard}, func(h snapshot.Hindrance) bool { return h.Ranks.IsZero() })
}

// activeCard names a card of InfiniBand, RoCE, EFA or Omni-Path whose link is up, or returns "".
func activeCard() string {
	const cards = "/sys/class/infiniband/"
	states, _ := filepath.Glob(cards + "*/ports/*/state") // the pattern is well formed
	for _, file := range states {
		if state, _ := procfs.Read(file, 32); strings.Contains(string(state), "ACTIVE") {
			name, _, _ := strings.Cut(strings.TrimPrefix(file, cards), "/")
			return name
		}
	}
	return ""
}
