package tracee

const (
	// TrapsBeforeWrite is set if a watched write has yet to be stepped over.
	TrapsBeforeWrite = false

	// A trap instruction is reported with trapCode, and the PC this far past it.
	trapCode, trapAdvance = 0x80, 1
	// stepPastCall is the code of a step over a system call.
	stepPastCall = 1
)

var (
	trapInstruction = []byte{0xcc}
	systemCall      = []byte{0x0f, 0x05}
)
