package snapshot

// BlockerKind is a kind of thing that a thread waits for outside MPI.
type BlockerKind string

// The kinds. Later releases may add more.
const (
	BlockerInput    BlockerKind = "standard-input"
	BlockerFile     BlockerKind = "file"
	BlockerPipe     BlockerKind = "pipe"
	BlockerSocket   BlockerKind = "socket"
	BlockerChild    BlockerKind = "child"
	BlockerFileLock BlockerKind = "file-lock"
	BlockerMutex    BlockerKind = "mutex"
	BlockerMalloc   BlockerKind = "malloc-lock"
	BlockerUnit     BlockerKind = "fortran-unit"
	BlockerGIL      BlockerKind = "gil"
	BlockerJoin     BlockerKind = "join"
	// BlockerPythonLock is a Lock or an RLock of Python's.
	BlockerPythonLock BlockerKind = "python-lock"
	// BlockerCondition is a condition variable, a semaphore or another futex.
	BlockerCondition BlockerKind = "condition"
	// BlockerEvents is a poll or a select on several files.
	BlockerEvents BlockerKind = "events"
	BlockerSignal BlockerKind = "signal"
	// BlockerPrompt is a command for Python's debugger.
	BlockerPrompt BlockerKind = "debugger-prompt"
	// BlockerLoader is a batch from the workers of a PyTorch DataLoader.
	BlockerLoader BlockerKind = "data-loader"
)

// Blocker is what a thread waits for outside MPI.
type Blocker struct {
	Kind BlockerKind `json:"kind"`
	// Name is a path, a socket's other address, or the name of a standard stream.
	Name string `json:"name,omitempty"`
	// Writing is set when the thread waits for room, not for data.
	Writing bool `json:"writing,omitempty"`
	// Timed is set when the wait has a time limit, and Long if more than a minute of that is known to be left.
	Timed bool `json:"timed,omitempty"`
	Long  bool `json:"long,omitempty"`
	// Thread is the rank's thread that holds the lock, or is being joined.
	Thread int `json:"thread,omitempty"`
	// PID is the process on the same host that holds the lock, is awaited, or has
	// the other end. Command is its command, shortened as in Job.
	PID     int    `json:"pid,omitempty"`
	Command string `json:"command,omitempty"`
	// Rank is present if that process is a rank, and Job if it is one of another job.
	Rank *int   `json:"rank,omitempty"`
	Job  string `json:"job,omitempty"`
}

// Fault is a fatal signal.
type Fault struct {
	// Signal and Address are as in Failure.
	Signal  string `json:"signal"`
	Address string `json:"address,omitempty"`
}

// Connection is a TCP connection, by the address and port of each end.
type Connection struct {
	Local  string `json:"local"`
	Remote string `json:"remote"`
}
