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
	// SignalCode is the kernel's word for the fault, such as FPE_FLTDIV; or several, with spaces
	// between, if earlier floating-point exceptions hide which it was. With SI_KERNEL the processor
	// has refused the address without naming it, and Address means nothing.
	SignalCode string `json:"signal_code,omitempty"`
	// Access says where Address lies, and Overflow that a stack has run out. Both need a rank that was watched.
	Access   *Access   `json:"access,omitempty"`
	Overflow *Overflow `json:"overflow,omitempty"`
	// Sender is the process that sent the signal, if one did.
	Sender string `json:"sender,omitempty"`
	// Code is the argument of MPI_Abort or the class of a fatal MPI error, as
	// far as an exit status holds it: its lowest eight bits.
	Code *int `json:"code,omitempty"`
	// Complaint is the library's own words for the error, if they are ones that pdbg knows.
	Complaint string `json:"complaint,omitempty"`
	// Call is MPI_Abort, or the call that met a fatal error or a fault.
	Call *Call `json:"call,omitempty"`
	// Time is when it happened.
	Time time.Time `json:"time,omitzero"`
	// Outlived is set if the command went on after the failure, or ended well in spite of
	// it. The failure is then a warning.
	Outlived bool `json:"outlived,omitempty"`
	// Locals are the variables of the program's frames on that thread, and the last output.
	// They are the program's data, and so are saved only with --locals.
	Locals *Locals `json:"locals,omitempty"`
}
