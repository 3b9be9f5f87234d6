package snapshot

// Verdict is the conclusion about all the jobs of a snapshot.
type Verdict string

// The verdicts.
const (
	// Deadlock is proven: some ranks can never go on.
	Deadlock Verdict = "deadlock"
	// Stalled means that ranks wait and nothing moved, with no proof.
	Stalled Verdict = "stalled"
	// Running means that MPI made progress, or no rank waits in it.
	Running Verdict = "running"
	// Crashed means that a rank or the launcher died, or a rank aborted.
	Crashed Verdict = "crashed"
	// Finished means that the job exited by itself.
	Finished Verdict = "finished"
)

// Kind is the kind of a finding or a warning.
type Kind string

// The kinds of finding.
const (
	Crash         Kind = "crash"
	Abort         Kind = "abort"
	Killed        Kind = "killed"
	LauncherLost  Kind = "launcher-lost"
	LauncherStuck Kind = "launcher-stuck"
	// WrongLauncher is processes that were started together, each a world of its own.
	WrongLauncher      Kind = "wrong-launcher"
	StuckInInit        Kind = "stuck-in-init"
	TagMismatch        Kind = "tag-mismatch"
	CommMismatch       Kind = "comm-mismatch"
	SourceMismatch     Kind = "source-mismatch"
	MissingParticipant Kind = "missing-participant"
	CollectiveMismatch Kind = "collective-mismatch"
	Cycle              Kind = "cycle"
	// StalledTransfer is an operation that has all its participants and
	// still does not advance.
	StalledTransfer Kind = "stalled-transfer"
	Straggler       Kind = "straggler"
	// UnseenPeer is a wait on a rank that was not read, or on another job.
	UnseenPeer Kind = "unseen-peer"
	// Blocked is ranks that wait outside MPI, with no rank that waits for them in it.
	Blocked Kind = "blocked"
	// Unreachable is a connection that the job needs, and that is not being made.
	Unreachable Kind = "unreachable"
)

// The kinds of warning. Those of mistakes are findings once a job has finished under --check.
const (
	// StoppedFirst says which of several jobs was the first to stop.
	StoppedFirst Kind = "stopped-first"
	// UnexpectedFlood is a great many messages that nobody has received.
	UnexpectedFlood Kind = "unexpected-flood"
	// CommLeak is a great many communicators that were never freed.
	CommLeak Kind = "comm-leak"
	// LimitReached is ranks that stand still or have given up, and are at a limit.
	LimitReached Kind = "limit-reached"
	// SetupDiffers is ranks whose library, thread level or settings differ
	// from those of the rest.
	SetupDiffers Kind = "setup-differs"
	// NeverReceived is messages that were left over at MPI_Finalize.
	NeverReceived Kind = "never-received"
	// NotANumber is a reduction whose input held a NaN.
	NotANumber Kind = "not-a-number"
	// DeviceWait is ranks that waited in a GPU's libraries, each at one line, through both looks.
	DeviceWait Kind = "device-wait"
	// LeftOpen is a request or an epoch that was never ended.
	LeftOpen Kind = "left-open"
	// TypeMismatch is a message that was received as another type than it was sent.
	TypeMismatch Kind = "type-mismatch"
	// BufferInUse is a buffer that was changed, received into or given up while a request owned it.
	BufferInUse Kind = "buffer-in-use"
	// BufferOverrun is a call whose data goes past the end of a block of the heap, or of a window.
	BufferOverrun Kind = "buffer-overrun"
	// TransferMismatch is a one-sided transfer whose two sides differ.
	TransferMismatch Kind = "transfer-mismatch"
	// WrongEpoch is a one-sided call in no epoch, or in one of another kind.
	WrongEpoch Kind = "wrong-epoch"
	// WildcardRace is a receive from any source that could have taken the message of a later one.
	WildcardRace Kind = "wildcard-race"
	// InvalidArgument is an argument that the standard forbids.
	InvalidArgument Kind = "invalid-argument"
	// HandleLeak is handles that one line keeps making, and nothing frees.
	HandleLeak Kind = "handle-leak"
	// Unchecked is ranks on which --check did not run, or whose results were not read.
	Unchecked Kind = "unchecked"
)

// The kinds of warning about a job that is slow.
const (
	// Imbalance is ranks for which others spend much of their time waiting.
	Imbalance Kind = "imbalance"
	// Placement is ranks or threads that do not get the cores that they need.
	Placement Kind = "placement"
	// MemoryPressure is memory that grows towards a limit, is far above the other ranks', or is being swapped.
	MemoryPressure Kind = "memory-pressure"
	// SlowFile is ranks that spend much of their time in I/O.
	SlowFile Kind = "slow-file"
	// SlowNetwork is messages that go over TCP, where there is a faster way.
	SlowNetwork Kind = "slow-network"
	// OnlyMessages is a job that exchanges messages, and computes next to nothing.
	OnlyMessages Kind = "only-messages"
)

// Finding is one cause of trouble.
type Finding struct {
	Kind Kind   `json:"kind"`
	Job  string `json:"job"`
	// Ranks are at the root of the trouble, in rising order.
	Ranks []int `json:"ranks"`
	// Reason is why they failed or stand still, where that is known.
	Reason Reason `json:"reason,omitempty"`
	// Hosts is present if Ranks are just the ranks of these one or two nodes.
	Hosts []string `json:"hosts,omitempty"`
	// Summary says what is wrong, in a sentence.
	Summary string `json:"summary"`
	// Evidence backs the summary.
	Evidence []Evidence `json:"evidence,omitempty"`
	// Advice is the next step.
	Advice string `json:"advice,omitempty"`
	// Cycle lists ranks that each wait on the next, the last on the first.
	Cycle []int `json:"cycle,omitempty"`
	// Waiting are the ranks that merely wait on Ranks.
	Waiting RankSet `json:"waiting,omitzero"`
	// Proven is set when these ranks can never go on.
	Proven bool `json:"proven,omitempty"`
	// Parted says, in a sentence, how the ranks came apart. Branch is where; if
	// there are OtherBranches, it is only the likeliest.
	Parted        string   `json:"parted,omitempty"`
	Branch        *Branch  `json:"branch,omitempty"`
	OtherBranches []Branch `json:"other_branches,omitempty"`
	// Values are as in Parting.
	Values []Difference `json:"values,omitempty"`
	// NoBranch is set by the diagnosis if the cause is known to be none, as with a lock that is held.
	NoBranch bool `json:"-"`
	// Alternatives are other causes that fit nearly as well, the likeliest first.
	Alternatives []Alternative `json:"alternatives,omitempty"`
}

// Alternative is a runner-up to a finding. Its fields are as there.
type Alternative struct {
	Kind    Kind   `json:"kind"`
	Ranks   []int  `json:"ranks"`
	Summary string `json:"summary"`
}

// Evidence is what some ranks are doing, as it bears on a finding.
type Evidence struct {
	Ranks RankSet `json:"ranks"`
	// Job is present if the ranks are not of the finding's job.
	Job string `json:"job,omitempty"`
	// Text is what they do, such as "MPI_Recv(source=3, tag=14, MPI_COMM_WORLD)".
	Text string `json:"text"`
	// File, Line and Function are the place in the program, where known.
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Function string `json:"function,omitempty"`
	// Aside is said after the place, such as how the other ranks compare.
	Aside string `json:"aside,omitempty"`
	// Details are further facts, one to a line.
	Details []string `json:"details,omitempty"`
}

// Wait is a group of edges of the wait-for graph: each of Ranks waits on On.
type Wait struct {
	Ranks RankSet `json:"ranks"`
	On    RankSet `json:"on"`
	// Any is set when one of On would do; otherwise all of them are needed.
	Any bool `json:"any,omitempty"`
	// Call is the MPI function that waits.
	Call string `json:"call"`
}
