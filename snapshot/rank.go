package snapshot

import "time"

// State is what the operating system says of a process or thread.
type State string

// The states. Unreadable is pdbg's own: the rank's Error says why.
const (
	StateRunning    State = "running"
	StateSleeping   State = "sleeping"
	StateIO         State = "io"
	StateStopped    State = "stopped"
	StateExited     State = "exited"
	StateUnreadable State = "unreadable"
)

// Phase is how far a rank is through the life of its MPI library.
type Phase string

// The phases, in order. The empty phase is unknown.
const (
	PhaseBeforeInit   Phase = "before-init"
	PhaseInitializing Phase = "initializing"
	PhaseInitialized  Phase = "initialized"
	PhaseFinalizing   Phase = "finalizing"
	PhaseFinalized    Phase = "finalized"
)

// ThreadLevel is the thread support that MPI provides. Empty is unknown.
type ThreadLevel string

// The levels of the MPI standard.
const (
	ThreadSingle     ThreadLevel = "single"
	ThreadFunneled   ThreadLevel = "funneled"
	ThreadSerialized ThreadLevel = "serialized"
	ThreadMultiple   ThreadLevel = "multiple"
)

// Rank is one process of a job.
type Rank struct {
	Rank int    `json:"rank"`
	Host string `json:"host"`
	// PID is 0 when no process was found for the rank.
	PID   int    `json:"pid"`
	Exe   string `json:"exe,omitempty"`
	State State  `json:"state,omitempty"`
	// Frozen is set if the cgroup freezer has paused the rank. Its State is then stopped.
	Frozen bool `json:"frozen,omitempty"`
	// Debugged is set if it is pdbg's own debugger that holds the rank stopped.
	Debugged bool `json:"debugged,omitempty"`
	// Error says what could not be read, why, and what to do about it.
	Error string `json:"error,omitempty"`
	// Call is that of the first thread inside MPI. It is absent outside MPI.
	Call   *Call  `json:"call,omitempty"`
	Queues Queues `json:"queues"`
	// Threads are all the rank's threads, the main one first.
	Threads     []Thread    `json:"threads,omitempty"`
	Phase       Phase       `json:"phase,omitempty"`
	ThreadLevel ThreadLevel `json:"thread_level,omitempty"`
	// MissedThreads is the number of threads that started during the look, and
	// so are not among Threads. Another process that runs in the rank's memory counts as one.
	MissedThreads int `json:"missed_threads,omitempty"`
	// PastCallbacks is set when the library's own state shows that MPI_Finalize
	// has run the program's callbacks, so that the rank will start no more messages.
	PastCallbacks bool `json:"past_callbacks,omitempty"`
	// ScriptEnded is set when a Python rank is shutting down: its script has
	// returned, or ended in an exception.
	ScriptEnded bool `json:"script_ended,omitempty"`
	// Connections are some of the rank's TCP connections. They are read only
	// where they could lead to another job.
	Connections []Connection `json:"connections,omitempty"`
	// World is the rank's place in MPI_COMM_WORLD as its library has it, where
	// that was read. Rank and the job's Size are the launcher's word.
	World *World `json:"world,omitempty"`
	// Comms is the number of communicators that the rank holds.
	Comms int `json:"comms,omitempty"`
	// Progress is a digest of the engine's counters: it changes whenever the
	// rank starts, matches or advances a message. It is empty if unknown.
	Progress string `json:"progress,omitempty"`
	// ProgressWraps is set when the digest can come back to an earlier value
	// after a few dozen messages, so that a standstill is likely but never proven.
	ProgressWraps bool `json:"progress_wraps,omitempty"`
	// ProgressLags is set when a message shows in the digest only once its
	// receiver has taken it, and never in its sender's.
	ProgressLags bool `json:"progress_lags,omitempty"`
	// LaterProgress is the digest at a look after this one. Such looks are taken
	// of a rank that seems to stand still, if its digest wraps or lags.
	LaterProgress string `json:"later_progress,omitempty"`
	// Uncounted names the parts of the library, such as hcoll, that carry the
	// rank's collectives without changing the digest.
	Uncounted []string `json:"uncounted,omitempty"`
	// Signals is present if the rank has a handler for some signal.
	Signals *Signals `json:"signals,omitempty"`
	// Hook is a function that the program uses, and with which it can have the library's
	// own threads or progress loop run its code, such as MPIX_Async_start.
	Hook string `json:"hook,omitempty"`
	// RDMA is set if the rank uses a network card directly. The kernel does not show
	// what is under way in such a network.
	RDMA bool `json:"rdma,omitempty"`
	// Undelivered is set if data that the rank sent over TCP is
	// still under way. Of several such connections it is the worst.
	Undelivered *Undelivered `json:"undelivered,omitempty"`
	// Unanswered is the TCP connection that the rank has asked for most often in vain.
	Unanswered *Attempt `json:"unanswered,omitempty"`
	// PausedMicros is how long the look kept the rank stopped.
	PausedMicros int64 `json:"paused_us,omitempty"`
	// Memory is the rank's memory use, oldest sample first.
	Memory []MemorySample `json:"memory,omitempty"`
	// Limits are those that the rank has reached. They are read if it has failed or stands still.
	Limits []Limit `json:"limits,omitempty"`
	// Exit is how the rank ended, if pdbg saw that.
	Exit *Exit `json:"exit,omitempty"`
}

// OutOfMemory reports whether the kernel has killed a process of the rank's cgroup for lack of memory.
func (r *Rank) OutOfMemory() bool {
	return len(r.Memory) > 0 && r.Memory[len(r.Memory)-1].OOMKills > r.Memory[0].OOMKills
}

// World is a process's rank in MPI_COMM_WORLD, and that communicator's size.
type World struct {
	Rank int `json:"rank"`
	Size int `json:"size"`
}

// Signals says what could run a signal handler in a rank.
type Signals struct {
	// Caught are the signals that have a handler, such as SIGALRM or SIGRT3,
	// with spaces between them. Those of faults are left out.
	Caught string `json:"caught"`
	// Timed are those of them that a timer made by timer_create sends, or a limit on processor time.
	Timed string `json:"timed,omitempty"`
	// Acting are those of them for which the user's code may have installed a handler
	// that does more than set a flag or print.
	Acting string `json:"acting,omitempty"`
	// Children is the number of the rank's child processes. They are counted
	// only if it catches SIGCHLD, SIGUSR1 or SIGUSR2.
	Children int `json:"children,omitempty"`
}

// Call is an MPI function that the program called, and where it did so.
type Call struct {
	// Name is the C spelling, such as MPI_Recv.
	Name string `json:"name"`
	// Library is the one that has the function. If it is absent, Name tells which.
	Library Library `json:"library,omitempty"`
	// File and Line are the user's own innermost line. File is a base name, and Path
	// the whole name as it was compiled. They are empty without debug information.
	File string `json:"file"`
	Line int    `json:"line"`
	Path string `json:"path,omitempty"`
	// Function is the program's function that made the call.
	Function string `json:"function,omitempty"`
	// Via is the library function called there, unless that is the MPI function itself.
	Via string `json:"via,omitempty"`
	// Sampled is set when the thread was asleep at the look, in a loop that was
	// seen to make this call a moment before. Its stack is that of the call.
	Sampled bool `json:"sampled,omitempty"`
	// CommID is the communicator that the call works on, where known. For a
	// window or a file it is the communicator that the library keeps for it.
	CommID string `json:"comm_id,omitempty"`
	// Callback is set while MPI is running the program's own code, such as a
	// reduction operator, on this thread.
	Callback bool `json:"callback,omitempty"`
	// Exact is set when the operations whose AwaitedBy is this thread are
	// just those that the call was given. Otherwise they include those, and
	// perhaps others.
	Exact bool `json:"exact,omitempty"`
	// ExpiryIsFatal is set for a call with a time limit, if the error at that limit
	// would end the job: no frame catches it, and the launcher starts no other attempt.
	ExpiryIsFatal bool `json:"expiry_is_fatal,omitempty"`
	// Number is 1 for the first collective that the rank started on the
	// communicator or window, and so on. It is known with --trace.
	Number int64 `json:"number,omitempty"`
	// Root is the world rank of a collective's root, with --trace.
	Root *int `json:"root,omitempty"`
	// Rendezvous is present in PyTorch's start-up.
	Rendezvous *Rendezvous `json:"rendezvous,omitempty"`
	// Arguments is present if some were recovered from the call's frame.
	Arguments *Arguments `json:"arguments,omitempty"`
}

// Arguments are those of a blocking call. Each is absent unless it is certain.
type Arguments struct {
	// Send and Receive are the call's own messages, where the queues do not show
	// their envelopes. A probe has Receive. Either half of an exchange may be done.
	Send    *Op `json:"send,omitempty"`
	Receive *Op `json:"receive,omitempty"`
	// Count and Datatype are those of a collective that all members must agree on.
	// Only predefined datatypes and operators are named.
	Count    *int   `json:"count,omitempty"`
	Datatype string `json:"datatype,omitempty"`
	Operator string `json:"operator,omitempty"`
	// Root is as the program gave it: a rank in the call's communicator.
	Root *int `json:"root,omitempty"`
}

// Thread is one thread of a rank.
type Thread struct {
	// ID is -1 for a thread that had died, other than the main one.
	ID    int    `json:"id"`
	Name  string `json:"name,omitempty"`
	State State  `json:"state"`
	// Stack is an index into the job's Stacks, or -1 if it was not read.
	Stack int   `json:"stack"`
	Call  *Call `json:"call,omitempty"`
	// LastCall is set for a thread that had died. Stack is that of the last call which
	// it made, and which may have returned.
	LastCall bool `json:"last_call,omitempty"`
	// Syscall is the system call that a thread is asleep in, if known.
	Syscall string `json:"syscall,omitempty"`
	// Wait is absent unless the thread was seen in one of these ways of waiting.
	Wait ThreadWait `json:"wait,omitempty"`
	// WakesAtSignal is set if a signal handler can end that wait.
	WakesAtSignal bool `json:"wakes_at_signal,omitempty"`
	// Blocker is what a thread that sleeps outside MPI waits for, where that is known.
	Blocker *Blocker `json:"blocker,omitempty"`
	// Children is present if it waits for other processes.
	Children *Children `json:"children,omitempty"`
	// SleepMillis is the most that is left of a sleep for a set time.
	SleepMillis int64 `json:"sleep_ms,omitempty"`
	// Sampling is set while pdbg watches whether the thread polls between its sleeps.
	Sampling bool `json:"sampling,omitempty"`
	// Handling is the first fatal signal whose handler the thread is still in.
	Handling *Fault `json:"handling,omitempty"`
	// CPUMicros is the processor time that the thread has had.
	CPUMicros int64 `json:"cpu_us,omitempty"`
	// Sleeps counts the times that it has gone to sleep. Only a running thread other than the main one has it.
	Sleeps int64 `json:"sleeps,omitempty"`
	// Turns counts the times that it has been given a core. Only a thread that spins has it.
	Turns int64 `json:"turns,omitempty"`
	// Error says why the stack is missing or cut short.
	Error string `json:"error,omitempty"`
}

// ThreadWait is a way in which a thread waits for another.
type ThreadWait string

// The ways that pdbg recognises.
const (
	// WaitFutex is a sleep with no time limit that only another thread of the
	// same process can end: on a mutex, condition, semaphore or join.
	WaitFutex ThreadWait = "futex"
	// WaitSpin is a loop around the processor's spin-wait instruction or sched_yield.
	WaitSpin ThreadWait = "spin"
)

// MemorySample is a rank's memory use at one time, in bytes.
type MemorySample struct {
	Time time.Time `json:"time"`
	RSS  uint64    `json:"rss"`
	Peak uint64    `json:"peak"`
	Size uint64    `json:"size"`
	Data uint64    `json:"data"`
	// Limit is that of the rank's cgroup, 0 if it has none.
	Limit uint64 `json:"limit,omitempty"`
	// OOMKills counts the cgroup's processes killed for lack of memory.
	OOMKills uint64 `json:"oom_kills,omitempty"`
}

// Undelivered is what a connection's other end has not acknowledged.
type Undelivered struct {
	// To is that end's IP address.
	To    string `json:"to"`
	Bytes int64  `json:"bytes"`
	// Retries counts how often in a row the kernel has sent the data again.
	Retries int64 `json:"retries,omitempty"`
}

// Exit is how a rank ended.
type Exit struct {
	Code   int       `json:"code"`
	Signal string    `json:"signal,omitempty"`
	Time   time.Time `json:"time,omitzero"`
	// Exception is the uncaught one that a PyTorch rank has printed, if that was found.
	Exception *Exception `json:"exception,omitempty"`
}
