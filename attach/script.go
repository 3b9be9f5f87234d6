package attach

// scriptReader returns a function that adds interpreters' frames to a view.
func (p *Process) scriptReader() func(*View) { return func(*View) {} }
