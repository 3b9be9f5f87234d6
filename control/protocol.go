// Package control is the protocol of run control: the requests that front ends
// send to ranks, and the replies. It does not link ptrace; package
// controller carries the requests out.
package control

import (
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// Op is what a Request asks for. Unless said otherwise, it first takes control
// of a free rank, which stops it. A rank that runs under control is stopped
// just long enough to answer.
type Op string

// The operations.
const (
	// Status only reports, and leaves a free rank free.
	Status Op = "status"
	// Detach removes all breakpoints and frees the rank.
	Detach Op = "detach"
	// Pause stops a running rank until Unpause or the next other request, so
	// that a look can read it; it still counts as running. Pause answers as
	// Backtrace and Threads do. Both leave a free rank free.
	Pause   Op = "pause"
	Unpause Op = "unpause"

	Halt Op = "halt"
	// Guard lets a free rank run on under control, and changes nothing for any other.
	Guard Op = "guard"
	// Continue, Next, Step and Finish set a stopped rank going and return at
	// once; Status tells when it has stopped. They change nothing for a rank
	// whose last reply said that it runs. Continue leaves a free rank free.
	Continue Op = "continue"
	Next     Op = "next"
	Step     Op = "step"
	Finish   Op = "finish"
	// Until is such a motion too: to the place Text, or else to a later line.
	Until Op = "until"

	// Lend leaves a rank stopped and untraced, for another debugger. The next
	// request that takes control takes it back, with its breakpoints.
	Lend Op = "lend"

	// Break sets breakpoint Number at Text, which is FILE:LINE or FUNCTION.
	Break Op = "break"
	// Watch sets watchpoint Number on the expression Text.
	Watch Op = "watch"
	// Delete removes breakpoint Number, or all if that is 0. It leaves a free
	// rank free.
	Delete Op = "delete"
	// Disable and Enable do so to breakpoint Number, or to all, and likewise.
	Disable Op = "disable"
	Enable  Op = "enable"

	// Backtrace lists the selected thread's frames; Threads lists the threads.
	Backtrace Op = "backtrace"
	Threads   Op = "threads"
	// SelectFrame selects frame Number, Up the one Number further out, and
	// SelectThread the thread at that index of Threads.
	SelectFrame  Op = "frame"
	Up           Op = "up"
	SelectThread Op = "thread"
	// Print evaluates Text in the selected frame; Locals lists its variables.
	Print  Op = "print"
	Locals Op = "locals"
	// Children lists Count of the members or elements of a value, from From on.
	// Blocks divides those into at most Number runs, and gives each one's digest.
	Children Op = "children"
	Blocks   Op = "blocks"
	// Draw shrinks an array to a Picture of Number columns and Count rows.
	Draw Op = "draw"
	// Save writes an array to File on the rank's node, as .npy or .csv.
	Save Op = "save"
	// Assign carries out Text, which is like "u[3] = 0".
	Assign Op = "assign"
	// Describe spells out the type of Text, or the type with that name.
	Describe Op = "describe"
	// Examine shows memory. Text is an address with a format before it, as in "/8fg p".
	Examine Op = "examine"
	// Complete lists the variables or members with which Text may go on.
	Complete Op = "complete"
)

// TakesControl reports whether the operation stops a free rank.
func (op Op) TakesControl() bool {
	return !slices.Contains([]Op{Status, Detach, Pause, Unpause, Continue, Delete, Disable, Enable}, op)
}

// Moves reports whether the operation sets a stopped rank going.
func (op Op) Moves() bool { return slices.Contains([]Op{Continue, Next, Step, Finish, Until}, op) }

// RankMark stands for a rank's number in the name of a file.
const RankMark = "{rank}"

// MaxRead bounds one read of a rank's memory, in bytes.
const MaxRead = 1 << 20

// Request is one operation on some ranks.
type Request struct {
	Op Op `json:"op"`
	// Job is a job's id; empty means every job.
	Job    string           `json:"job,omitempty"`
	Ranks  snapshot.RankSet `json:"ranks"`
	Text   string           `json:"text,omitempty"`
	Number int              `json:"number,omitempty"`
	// Condition is an expression that must hold for a breakpoint to stop.
	Condition string `json:"condition,omitempty"`
	// A Temporary breakpoint stops once. A Pending one may be in a library that
	// is yet to be loaded. One with a Message does not stop, but adds that to the
	// rank's Output, with the value of each {expression} in it.
	Temporary bool   `json:"temporary,omitempty"`
	Pending   bool   `json:"pending,omitempty"`
	Message   string `json:"message,omitempty"`

	// Frame, if set, is used for values in place of the selected one.
	Frame *int `json:"frame,omitempty"`
	// Path leads from the value of Text to a part of it, by the children's
	// indexes. With no Text it starts at the list of local variables.
	Path  []int64 `json:"path,omitempty"`
	From  int64   `json:"from,omitempty"`
	Count int64   `json:"count,omitempty"`
	// Hex shows integers in hexadecimal. Brief reads only what is shown, and so
	// gives no digests and no statistics.
	Hex   bool `json:"hex,omitempty"`
	Brief bool `json:"brief,omitempty"`
	// HideSecrets leaves unread the variables and members whose names suggest a secret.
	HideSecrets bool `json:"hide_secrets,omitempty"`
	// File has RankMark in place of the rank's number.
	File string `json:"file,omitempty"`
}

// State is how a rank stands with the controller.
type State string

// The states.
const (
	Free    State = "free"
	Running State = "running"
	Stopped State = "stopped"
	Exited  State = "exited"
)

// Reply is one rank's answer to a Request.
type Reply struct {
	Job   string `json:"job"`
	Rank  int    `json:"rank"`
	State State  `json:"state"`
	// Error says why the request failed on this rank.
	Error string `json:"error,omitempty"`
	// Reason says why the rank stopped or ended, such as "breakpoint 2".
	Reason string `json:"reason,omitempty"`
	// Failed is set if it stopped at a fatal signal, an abort or a fatal error.
	Failed bool `json:"failed,omitempty"`
	// Stops counts the times that it has stopped under control.
	Stops int `json:"stops,omitempty"`
	// Output is what log points have printed since the last reply.
	Output []string `json:"output,omitempty"`
	// Frame is the selected frame, and FrameNumber its index in the backtrace.
	Frame       *snapshot.Frame `json:"frame,omitempty"`
	FrameNumber int             `json:"frame_number,omitempty"`
	// Frames are a backtrace, or the places where a breakpoint was set.
	Frames []snapshot.Frame `json:"frames,omitempty"`
	// Note says where a breakpoint that was set cannot stop.
	Note    string   `json:"note,omitempty"`
	Threads []Thread `json:"threads,omitempty"`
	Values  []Value  `json:"values,omitempty"`
}

// Thread is one of a rank's threads, the main one first.
type Thread struct {
	ID       int  `json:"id"`
	Selected bool `json:"selected,omitempty"`
	// Frame is the program's innermost one, or else the thread's.
	Frame snapshot.Frame `json:"frame"`
	// Registers are the general ones by DWARF number and then the PC, after Pause.
	Registers []uint64 `json:"registers,omitempty"`
}
