package snapshot

// The reasons for which a node slows its ranks down.
const (
	// ReasonSharedCores is threads that are bound to too few cores, while the node has others.
	ReasonSharedCores Reason = "shared-cores"
	// ReasonTooManyThreads is more threads than cores, and ReasonTooManyRanks more ranks than the node has cores.
	ReasonTooManyThreads Reason = "too-many-threads"
	ReasonTooManyRanks   Reason = "too-many-ranks"
	ReasonThrottled      Reason = "throttled"
	ReasonOtherProcess   Reason = "other-process"
	ReasonSwapping       Reason = "swapping"
	ReasonMemoryGrowth   Reason = "memory-growth"
	// ReasonMemoryOutlier is only that of a warning: no one node can tell.
	ReasonMemoryOutlier Reason = "memory-outlier"
	// ReasonTCPOnNode is messages over TCP between the ranks of one node, and ReasonIdleCard beside a faster network.
	ReasonTCPOnNode Reason = "tcp-on-node"
	ReasonIdleCard  Reason = "idle-network-card"
)

// Hindrance is something on a node that has slowed ranks down, between an earlier look and the last.
type Hindrance struct {
	Reason Reason  `json:"reason"`
	Ranks  RankSet `json:"ranks"`
	Host   string  `json:"host"`
	// Percent is the share of the time for which the threads waited for a core, or of the periods in which the cgroup was throttled.
	Percent int `json:"percent,omitempty"`
	// Threads are the busy ones. They may run on Cores, and the job uses none of OtherCores.
	Threads    int     `json:"threads,omitempty"`
	Cores      RankSet `json:"cores,omitzero"`
	OtherCores RankSet `json:"other_cores,omitzero"`
	// Millicores is the cgroup's quota.
	Millicores int `json:"millicores,omitempty"`
	// Name is that of the other process, whose id is PID, or of the network card.
	Name string `json:"name,omitempty"`
	PID  int    `json:"pid,omitempty"`
	// Bytes are those in swap, those gained in each second, or those sent over TCP.
	Bytes uint64 `json:"bytes,omitempty"`
	// Room is the memory that is left. It is the cgroup's if InCgroup is set, and otherwise the node's.
	Room     uint64 `json:"room,omitempty"`
	InCgroup bool   `json:"in_cgroup,omitempty"`
}
