package ptrace

// TrappedExceptions is not needed here: a trap names its own exception.
func TrappedExceptions(int) uint8 { return 0 }
