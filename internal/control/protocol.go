// Package control is the protocol of run control: the requests that front ends
// send to ranks, and the replies. It links neither ptrace nor Delve; package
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
	// Continue, Next, Step and Finish set a stopped rank going and return at
	// once; Status tells when it has stopped. They change nothing for a rank
	// whose last reply said that it runs. Continue leaves a free rank free.
	Continue Op = "continue"
	Next     Op = "next"
	Step     Op = "step"
	Finish   Op = "finish"

	// Break sets breakpoint Number at Text, which is FILE:LINE or FUNCTION.
	Break Op = "break"
	// Watch sets watchpoint Number on the expression Text.
	Watch Op = "watch"
	// Delete removes breakpoint Number, or all if that is 0. It leaves a free
	// rank free.
	Delete Op = "delete"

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
)

// TakesControl reports whether the operation stops a free rank.
func (op Op) TakesControl() bool {
	return !slices.Contains([]Op{Status, Detach, Pause, Unpause, Continue, Delete}, op)
}

// Moves reports whether the operation sets a stopped rank going.
func (op Op) Moves() bool { return slices.Contains([]Op{Continue, Next, Step, Finish}, op) }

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
	// Frame is the selected frame, and FrameNumber its index in the backtrace.
	Frame       *snapshot.Frame `json:"frame,omitempty"`
	FrameNumber int             `json:"frame_number,omitempty"`
	// Frames are a backtrace, or the places where a breakpoint was set.
	Frames  []snapshot.Frame `json:"frames,omitempty"`
	Threads []Thread         `json:"threads,omitempty"`
	Values  []Value          `json:"values,omitempty"`
}

// Thread is one of a rank's threads, the main one first.
type Thread struct {
	ID       int  `json:"id"`
	Selected bool `json:"selected,omitempty"`
	// Frame is the program's innermost one, or else the thread's.
	Frame snapshot.Frame `json:"frame"`
}

// Value is the value of a variable or an expression.
type Value struct {
	Name string `json:"name"`
	Type string `json:"type,omitempty"`
	// Text is the value, unless Error says why there is none.
	Text  string `json:"text,omitempty"`
	Error string `json:"error,omitempty"`
	// Number is set for a finite number.
	Number *float64 `json:"number,omitempty"`
}
