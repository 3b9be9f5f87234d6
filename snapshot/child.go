package snapshot

// Child is a process below a rank that one of its threads waits for, as its main thread was at the look.
type Child struct {
	PID int `json:"pid"`
	// Parent is absent for the rank's own child.
	Parent int `json:"parent,omitempty"`
	// Command is shortened as in Job.
	Command string `json:"command,omitempty"`
	// Starting is set if it has not come to its work yet: it is under a second old, or still imports.
	Starting bool `json:"starting,omitempty"`
	// Forked is set if it is a copy of its parent, and has started no program of its own.
	Forked bool `json:"forked,omitempty"`
	// These are as in Thread, but CPUMicros is that of all its threads.
	State     State    `json:"state,omitempty"`
	Call      *Call    `json:"call,omitempty"`
	Blocker   *Blocker `json:"blocker,omitempty"`
	CPUMicros int64    `json:"cpu_us,omitempty"`
	// Frames are innermost first.
	Frames []Frame `json:"frames,omitempty"`
}

// Children are some of the processes that a thread waits for.
type Children struct {
	// Processes has each before its own children.
	Processes []Child `json:"processes"`
}

// Processes returns those of a thread's Children.
func (t *Thread) Processes() []Child {
	if t.Children == nil {
		return nil
	}
	return t.Children.Processes
}
