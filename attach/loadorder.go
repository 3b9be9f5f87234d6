package attach

import "slices"

// LearnLoadOrder has Modules follow the dynamic loader's own list, in which it also searches
// for symbols. Addresses show that order only roughly, and backwards under `ulimit -s unlimited`.
// It reports whether the list could be read.
func (p *Process) LearnLoadOrder() bool {
	// The offsets are those of r_debug and link_map in <link.h>.
	const firstAt, nextAt, mostModules = 8, 24, 1 << 14
	i := slices.IndexFunc(p.modules, func(m *Module) bool { return m.Exports("_r_debug") && m.Path() != p.Exe })
	if i < 0 {
		return false
	}
	mem, order := p.Memory(), map[uint64]int{}
	list, _, _ := p.modules[i].Symbol("_r_debug")
	entry, err := readWord(mem, list+firstAt)
	for n := 0; entry != 0 && err == nil && n < mostModules; n++ {
		var bias uint64
		if bias, err = readWord(mem, entry); err == nil {
			order[bias] = n
			entry, err = readWord(mem, entry+nextAt)
		}
	}
	if err != nil || entry != 0 || len(order) == 0 {
		return false
	}
	p.loadOrder = order
	return true
}

// placeInLoadOrder puts last the modules that the loader's list did not have.
func (p *Process) placeInLoadOrder(m *Module) int {
	if place, listed := p.loadOrder[m.bias]; listed {
		return place
	}
	return len(p.loadOrder)
}
