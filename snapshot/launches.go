package snapshot

// Launches is how many collectives of each kind a rank has launched.
type Launches struct {
	Broadcast     int64 `json:"broadcast,omitempty"`
	Reduce        int64 `json:"reduce,omitempty"`
	AllGather     int64 `json:"all_gather,omitempty"`
	ReduceScatter int64 `json:"reduce_scatter,omitempty"`
	AllReduce     int64 `json:"all_reduce,omitempty"`
}

// LaunchKinds names those kinds, in the order of Counts.
var LaunchKinds = [...]string{"broadcast", "reduce", "all_gather", "reduce_scatter", "all_reduce"}

// Counts returns the fields in their order.
func (l Launches) Counts() [len(LaunchKinds)]int64 {
	return [...]int64{l.Broadcast, l.Reduce, l.AllGather, l.ReduceScatter, l.AllReduce}
}
