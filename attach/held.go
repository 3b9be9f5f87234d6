package attach

// Unwind returns the stack of a thread that the caller traces and holds
// stopped. register gives its general registers by DWARF number.
func (p *Process) Unwind(pc uint64, register func(number uint64) (value uint64, ok bool)) ([]Frame, error) {
	var t Thread
	for n := range uint64(regPC) {
		if value, ok := register(n); ok {
			t.regs.set(n, value)
		}
	}
	t.regs.set(regPC, pc)
	p.unwind(&t, p.Memory())
	return t.Frames, t.Err
}
