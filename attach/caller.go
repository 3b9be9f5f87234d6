package attach

// Caller returns the frame that a return address belongs to, with no registers.
func (p *Process) Caller(returnAddress uint64) Frame {
	return Frame{PC: returnAddress, Module: p.moduleAt(returnAddress), returned: true}
}
