package openmpi

import (
	"maps"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/plugins/internal/collect"
)

// throughPML are the collective components that send only through the PML, or
// not at all. Any other carries traffic that the PML's counters miss.
var throughPML = []string{"adapt", "base", "basic", "ftagree", "han", "inter", "libnbc", "self", "tuned"}

// wrappers are the components that pass each collective on to another module.
var wrappers = []string{"accelerator", "cuda", "monitoring", "sync"}

// fallBack are the components that pass some collectives on.
var fallBack = []string{"adapt", "han", "ucc"}

// unknownComponent stands for the components of a communicator that could not be read.
const unknownComponent = "an unknown collective component"

// uncounted names the collective components in use whose traffic moves no counter.
func (w *Walk) uncounted(calls []*collect.Call) []string {
	if len(calls) == 0 {
		return nil
	}
	inUse := components{Walk: w, names: map[string]bool{}, seen: map[uint64]bool{}}
	for _, comm := range w.sampleComms(calls) {
		found := inUse.addComm(comm)
		// Another communicator may still be choosing its modules.
		if !found && comm == w.symbol("ompi_mpi_comm_world") {
			inUse.names[unknownComponent] = true
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(inUse.names)), func(name string) bool {
		return slices.Contains(throughPML, name) || slices.Contains(wrappers, name) || (name == "ucc" && w.countsUCC())
	})
}

// sampleComms returns the first communicators, and those that the calls hold.
func (w *Walk) sampleComms(calls []*collect.Call) []uint64 {
	const first = 64
	var sample []uint64
	for _, comm := range w.Comms() {
		if comm != 0 && (len(sample) < first || slices.ContainsFunc(calls, func(c *collect.Call) bool { return c.Holds(comm) })) {
			sample = append(sample, comm)
		}
	}
	return sample
}

// components gathers the names of the components whose modules are in use.
type components struct {
	*Walk
	names map[string]bool
	seen  map[uint64]bool
}

func (c *components) isModule(value uint64) bool {
	return c.seen[value] || c.descends(value, c.optionalClass("mca_coll_base_module_t"))
}

// addComm adds the modules of a communicator, and reports whether it has any. It
// points to a table with a function and a module for each collective.
func (c *components) addComm(comm uint64) bool {
	const mostCollectives = 96
	fields := c.PeekWords(comm+c.L.CommRemote, (c.SizeOf("ompi_communicator_t")-c.L.CommRemote)/word)
	for _, table := range fields {
		head := c.PeekWords(table, 4)
		if len(head) < 4 || !c.isModule(head[1]) || !c.isModule(head[3]) {
			continue
		}
		entries := c.PeekWords(table, 2*mostCollectives)
		for i := 1; i < len(entries); i += 2 {
			if entries[i] == 0 {
				continue // such as a neighbourhood collective without a topology
			}
			if !c.isModule(entries[i]) {
				break
			}
			c.addModule(entries[i])
		}
		return true
	}
	return false
}

// addModule adds a module, whose class is named like mca_coll_tuned_module_t. One
// that passes collectives on holds the modules that it passes them to.
func (c *components) addModule(module uint64) {
	const longestModule = 16 << 10
	if c.seen[module] {
		return
	}
	c.seen[module] = true
	class := c.Word(module + c.classOffset())
	_, name, _ := strings.Cut(c.PeekString(c.Word(class), maxName), "_coll_")
	name = strings.TrimSuffix(name, "_module_t")
	if name == "" {
		name = unknownComponent
	}
	c.names[name] = true
	if !slices.Contains(wrappers, name) && !slices.Contains(fallBack, name) {
		return
	}
	for _, value := range c.PeekWords(module, min(c.Word(class+classSizeof), longestModule)/word) {
		if c.isModule(value) {
			c.addModule(value)
		}
	}
}
