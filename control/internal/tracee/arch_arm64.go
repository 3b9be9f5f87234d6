package tracee

const (
	// TrapsBeforeWrite is set if a watched write has yet to be stepped over.
	TrapsBeforeWrite = true

	// A trap instruction is reported with trapCode, and the PC this far past it.
	trapCode, trapAdvance = 1, 0
	// stepPastCall is the code of a step over a system call.
	stepPastCall = 0
)

var (
	trapInstruction = []byte{0x00, 0x00, 0x20, 0xd4}
	systemCall      = []byte{0x01, 0x00, 0x00, 0xd4}
)
