package snapshot

import "time"

// Failure is the first failure in a job.
type Failure struct {
	// Kind is Crash, Abort, Killed or LauncherLost.
	Kind Kind `json:"kind"`
	// Rank is the rank that failed; -1 for a launcher or daemon, or if it is not known which.
	Rank int `json:"rank"`
	// Thread is the id of the thread that failed, if known.
	Thread int `json:"thread,omitempty"`
	// Process names the launcher or daemon that was lost.
	Process string `json:"process,omitempty"`
	// Signal is a name such as SIGSEGV.
	Signal string `json:"signal,omitempty"`
	// Address is the faulting address in hexadecimal.
	Address string `json:"address,omitempty"`
	// Sender is the process that sent the signal, if one did.
	Sender string `json:"sender,omitempty"`
	// Code is the argument of MPI_Abort or the class of a fatal MPI error, as
	// far as an exit status holds it: its lowest eight bits.
	Code *int `json:"code,omitempty"`
	// Call is MPI_Abort, or the call that met a fatal error or a fault.
	Call *Call `json:"call,omitempty"`
	// Time is when it happened.
	Time time.Time `json:"time,omitzero"`
	// Outlived is set if the command went on after the failure, or ended well in spite of
	// it. The failure is then a warning.
	Outlived bool `json:"outlived,omitempty"`
	// Locals are those of the program's frames on that thread.
	// They are the program's data, and so are saved only with --locals.
	Locals *Locals `json:"locals,omitempty"`
}
