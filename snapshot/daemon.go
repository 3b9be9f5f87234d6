package snapshot

// Daemon is a launcher or one of its helpers on a node.
type Daemon struct {
	Name  string `json:"name"`
	Host  string `json:"host"`
	PID   int    `json:"pid"`
	State State  `json:"state"`
	// Starting is set on another node's daemon that has started no rank yet. One that should
	// be there and is not has no PID.
	Starting bool `json:"starting,omitempty"`
	// Unanswered and Network are read if the job spans nodes and stands still. One daemon of a node has Network.
	Unanswered *Attempt `json:"unanswered,omitempty"`
	Network    *Network `json:"network,omitempty"`
	// Lingering is set for a launcher that had no rank left, and still did not
	// exit in the seconds for which pdbg waited.
	Lingering bool `json:"lingering,omitempty"`
	// HeldBy is a process that keeps its pipes open, though no rank is left.
	HeldBy *Leftover `json:"held_by,omitempty"`
}

// Leftover is a process that a rank has started, and that has outlived the rank.
type Leftover struct {
	PID int `json:"pid"`
	// Command is shortened as in Job.
	Command string `json:"command"`
	// Rank is the rank that it descends from.
	Rank int `json:"rank"`
}
