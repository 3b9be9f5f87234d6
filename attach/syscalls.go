package attach

import "slices"

// nameRestartedCall gives a call that an earlier stop has interrupted its own name
// again. The kernel goes on with just these three as restart_syscall.
func (t *Thread) nameRestartedCall() {
	switch {
	case t.Syscall != "restart_syscall":
	case t.isIn("poll", "__poll"):
		t.Syscall = "poll"
	case t.isIn("clock_nanosleep", "__clock_nanosleep", "nanosleep", "__nanosleep"):
		t.Syscall = "clock_nanosleep"
	case t.arguments[3] != 0 && isFutexWait(t.arguments[1]): // the registers are still those of the call
		t.Syscall = "futex"
	}
}

// isIn reports whether one of the innermost frames, which are the C library's in a
// thread that sleeps, is one of the functions.
func (t *Thread) isIn(functions ...string) bool { return t.frameOf(functions...) >= 0 }

func (t *Thread) frameOf(functions ...string) int {
	const deepest = 6
	return slices.IndexFunc(t.Frames[:min(len(t.Frames), deepest)], func(f Frame) bool { return slices.Contains(functions, f.Symbol()) })
}
