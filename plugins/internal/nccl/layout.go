package nccl

import (
	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// fields are those that the reader uses.
type fields struct {
	EndMagic    uint64 `c:"ncclComm.endMagic"`
	Peers       uint64 `c:"ncclComm.peerInfo"`
	Hash        uint64 `c:"ncclComm.commHash"`
	Rank        uint64 `c:"ncclComm.rank"`
	Size        uint64 `c:"ncclComm.nRanks"`
	Operations  uint64 `c:"ncclComm.opCount"`
	Collectives uint64 `c:"ncclComm.collOpCount"`
	Proxy       uint64 `c:"ncclComm.proxyState"`
	Launches    uint64 `c:"ncclComm.seqNumber"`

	ConnectsTo   uint64 `c:"ncclComm.connectSend"`
	ConnectsFrom uint64 `c:"ncclComm.connectRecv"`
	Messages     uint64 `c:"ncclComm.planner.nTasksP2p"`
	Tasks        uint64 `c:"ncclComm.planner.collTaskQueue.head"`
	TaskKind     uint64 `c:"ncclTaskColl.func"`

	PeerSize    uint64 `c:"ncclPeerInfo"`
	PeerHost    uint64 `c:"ncclPeerInfo.hostHash"`
	PeerProcess uint64 `c:"ncclPeerInfo.pidHash"`
	PeerComm    uint64 `c:"ncclPeerInfo.comm"`

	Active      uint64 `c:"ncclProxyState.progressState.active"`
	OpParts     uint64 `c:"ncclProxyArgs.subs"`
	OpPartCount uint64 `c:"ncclProxyArgs.nsubs"`
	OpNumber    uint64 `c:"ncclProxyArgs.opCount"`
	OpKind      uint64 `c:"ncclProxyArgs.coll"`
	OpNext      uint64 `c:"ncclProxyArgs.next"`
	OpQueued    uint64 `c:"ncclProxyArgs.nextPeer"`

	PartSize       uint64 `c:"ncclProxySubArgs"`
	PartConnection uint64 `c:"ncclProxySubArgs.connection"`
	PartPeer       uint64 `c:"ncclProxySubArgs.peer"`
	PartOwner      uint64 `c:"ncclProxySubArgs.rank"`
	PartPosted     uint64 `c:"ncclProxySubArgs.posted"`
	PartDone       uint64 `c:"ncclProxySubArgs.done"`
	Sends          uint64 `c:"ncclProxyConnection.send"`
	Transport      uint64 `c:"ncclProxyConnection.transport"`
}

var layouts layout.Cache[fields]

// tables are by minor version, for x86-64. Where EndMagic differs, the table is another build's.
var tables = map[int]fields{
	26: {EndMagic: 506744, Peers: 26272, Hash: 492720, Operations: 492992, Proxy: 494672, Launches: 501008, ConnectsTo: 26352, Messages: 495580, Tasks: 495632,
		PeerSize: 104, PeerComm: 48, Active: 1400, PartSize: 456, OpNext: 29384},
	27: {EndMagic: 1080312, Peers: 26272, Hash: 1066160, Operations: 1066432, Proxy: 1068144, Launches: 1074512, ConnectsTo: 26360, Messages: 1069052, Tasks: 1069104,
		PeerSize: 120, PeerComm: 48, Active: 1400, PartSize: 512, OpNext: 32968},
	29: {EndMagic: 1084800, Peers: 26784, Hash: 1066704, Operations: 1067000, Proxy: 1069832, Launches: 1076856, ConnectsTo: 26904, Messages: 1070788, Tasks: 1070872,
		PeerSize: 120, PeerComm: 48, Active: 1408, PartSize: 512, OpNext: 32976},
	30: {EndMagic: 1199736, Peers: 26784, Hash: 1181416, Operations: 1181712, Proxy: 1184560, Launches: 1191576, ConnectsTo: 26928, Messages: 1185500, Tasks: 1185584,
		PeerSize: 144, PeerComm: 64, Active: 1432, PartSize: 512, OpNext: 32976},
	32: {EndMagic: 1196528, Peers: 26784, Hash: 1181408, Operations: 1181720, Proxy: 1185416, Launches: 1193800, ConnectsTo: 26920, Messages: 1186380, Tasks: 1186472,
		PeerSize: 168, PeerComm: 64, Active: 1432, PartSize: 512, OpNext: 32976},
}

// fromTable fills in what lies at the same distances in all those versions.
func fromTable(minor int) layout.Source[fields] {
	return layout.Source[fields]{Origin: layout.Table, Learn: func(f *fields) {
		row, known := tables[minor]
		if !known {
			procmem.Fail("there is none for this version")
		}
		*f = row
		f.Rank, f.Size, f.Collectives, f.PeerHost, f.PeerProcess = f.Hash+8, f.Hash+12, f.Operations+8, 16, 24
		f.ConnectsFrom, f.TaskKind = f.ConnectsTo+8, 8
		f.OpPartCount = mostParts*f.PartSize + 8
		f.OpNumber, f.OpKind, f.OpQueued = f.OpPartCount+16, f.OpPartCount+75, f.OpNext+8
		f.PartPeer, f.PartPosted, f.PartDone, f.PartOwner, f.Transport = 96, 128, 160, 252, 4
	}}
}
