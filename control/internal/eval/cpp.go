package eval

import (
	"debug/dwarf"
	"errors"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/pdbg/pdbg/control/internal/debuginfo"
)

// contents returns what a value stands for: the elements of a container, the
// object of a smart pointer or the meaning of a handle. Others stay as they are.
func (v value) contents() (value, error) {
	for range 8 {
		if words := v.handle(); words != "" {
			return v.named(words), nil
		}
		view := v.view()
		if view == nil {
			break
		}
		var err error
		if v, err = view(v); err != nil {
			return v, err
		}
	}
	return v, nil
}

// view returns how to read a class of the GNU C++ library or a polymorphic variable
// of gfortran, and otherwise nil. It goes by the name and by a telling member.
func (v value) view() func(value) (value, error) {
	if v.kind != record {
		return nil
	}
	if v.fortran() && v.has("_data") && v.has("_vptr") {
		return value.polymorphic
	}
	switch name := v.template(); {
	case name == "array" && v.has("_M_elems"):
		return func(v value) (value, error) { return v.member("_M_elems") }
	case name == "complex" && v.has("_M_value"):
		return func(v value) (value, error) { return v.member("_M_value") }
	case name == "basic_string" && v.has("_M_dataplus"):
		return value.stdString
	case name == "vector" && v.has("_M_impl"):
		return value.vector
	case name == "deque" && v.has("_M_impl"):
		return value.deque
	case name == "list" && v.has("_M_impl"):
		return value.list
	case slices.Contains([]string{"map", "multimap", "set", "multiset"}, name) && v.has("_M_t"):
		return value.tree
	case strings.HasPrefix(name, "unordered_") && v.has("_M_h"):
		return value.hashTable
	case name == "optional" && v.has("_M_payload"):
		return value.optional
	case v.isSmartPointer():
		return value.pointee
	}
	return nil
}

// template returns the name of a class without its arguments.
func (v value) template() string {
	name, _, _ := strings.Cut(debuginfo.Name(v.entry), "<")
	return name
}

func (v value) has(name string) bool {
	_, err := v.ownMember(name)
	return !errors.Is(err, errNoMember)
}

// argument returns a type that a class template was given.
func (v value) argument(name string) *debuginfo.Entry {
	for _, e := range v.entry.Children {
		if e.Tag == dwarf.TagTemplateTypeParameter && debuginfo.Name(e) == name {
			return v.scope.follow(e)
		}
	}
	return nil
}

// integerAt follows members to an integer or a pointer.
func (v value) integerAt(names ...string) (int64, error) {
	member, err := v.path(names...)
	if err != nil {
		return 0, err
	}
	return member.integer()
}

// word reads eight bytes of the process.
func (s *Scope) word(address uint64) (uint64, error) {
	n, err := value{scope: s, kind: unsigned, size: 8, address: address}.integer()
	return uint64(n), err
}

var errNotSetUp = errors.New("it is not initialised")

func (v value) stdString() (value, error) {
	start, errStart := v.path("_M_dataplus", "_M_p")
	n, err := v.integerAt("_M_string_length")
	if err = errors.Join(errStart, err); err != nil {
		return v, err
	}
	return start.run(max(n, 0))
}

func (v value) vector() (value, error) {
	start, err := v.path("_M_impl", "_M_start")
	if err == nil && start.kind == record {
		return v.bits()
	}
	end, errEnd := v.integerAt("_M_impl", "_M_finish")
	if err != nil || errEnd != nil {
		return v, errors.Join(err, errEnd)
	}
	elements, err := start.run(0)
	if err == nil {
		elements.dimensions[0].count = max(0, (end-int64(elements.address))/elements.dimensions[0].stride)
	}
	return elements, err
}

// bits reads a vector<bool>.
func (v value) bits() (value, error) {
	start, errStart := v.integerAt("_M_impl", "_M_start", "_M_p")
	end, errEnd := v.integerAt("_M_impl", "_M_finish", "_M_p")
	rest, err := v.integerAt("_M_impl", "_M_finish", "_M_offset")
	return v.sequence(max(0, 8*(end-start)+rest), func(i int64) (value, error) {
		word, err := v.scope.word(uint64(start + i/64*8))
		return booleanValue(word>>(i%64)&1 != 0), err
	}), errors.Join(errStart, errEnd, err)
}

func (v value) deque() (value, error) {
	var ends [2]struct{ current, first, node int64 }
	for i, end := range []string{"_M_start", "_M_finish"} {
		for name, into := range map[string]*int64{"_M_cur": &ends[i].current, "_M_first": &ends[i].first, "_M_node": &ends[i].node} {
			var err error
			if *into, err = v.integerAt("_M_impl", end, name); err != nil {
				return v, err
			}
		}
	}
	t := v.argument("_Tp")
	first, err := v.scope.valueOf(t, uint64(ends[0].current), nil)
	if err != nil || first.size <= 0 {
		return v, errNotSetUp
	}
	const blockBytes = 512
	size, perBlock := first.size, max(1, blockBytes/first.size)
	skipped := (ends[0].current - ends[0].first) / size
	count := (ends[1].node-ends[0].node)/8*perBlock + (ends[1].current-ends[1].first)/size - skipped
	return v.sequence(max(0, count), func(i int64) (value, error) {
		block, err := v.scope.word(uint64(ends[0].node + (i+skipped)/perBlock*8))
		if err != nil {
			return value{}, err
		}
		return v.scope.valueOf(t, block+uint64((i+skipped)%perBlock*size), nil)
	}), nil
}

// chain describes the nodes of a container.
type chain struct {
	count, first int64
	next         func(node uint64) (uint64, error)
	// A node holds a value of this type, after a header of so many bytes.
	holds  *debuginfo.Entry
	header uint64
}

func (v value) linked(c chain) (value, error) {
	if c.count < 0 || c.holds == nil {
		return v, errNotSetUp
	}
	if alignment := v.scope.alignment(c.holds, 0); alignment > 0 {
		c.header = (c.header + alignment - 1) / alignment * alignment
	}
	nodes := []uint64{uint64(c.first)}
	element := func(i int64) (value, error) {
		for int64(len(nodes)) <= i {
			node, err := c.next(nodes[len(nodes)-1])
			if err != nil || len(nodes) > mostVisited {
				return value{}, errors.Join(errors.New("the container's links cannot be followed that far"), err)
			}
			nodes = append(nodes, node)
		}
		return v.scope.valueOf(c.holds, nodes[i]+c.header, nil)
	}
	if !strings.HasSuffix(v.template(), "map") {
		return v.sequence(c.count, element), nil
	}
	return v.mapping(c.count, func(i int64) (key, mapped value, err error) {
		pair, err := element(i)
		if err == nil {
			key, err = pair.member("first")
		}
		if err == nil {
			mapped, err = pair.member("second")
		}
		return key, mapped, err
	}), nil
}

// alignment returns that of a type if it is more than a pointer's, and else 0.
func (s *Scope) alignment(t *debuginfo.Entry, depth int) (most uint64) {
	if t = s.bare(t); t == nil || depth > 8 || t.Tag == dwarf.TagPointerType || t.Tag == dwarf.TagReferenceType {
		return 0
	}
	if stated, ok := t.Val(dwarf.AttrAlignment).(int64); ok && stated > 8 {
		return uint64(stated)
	}
	if size, _ := t.Val(dwarf.AttrByteSize).(int64); t.Tag == dwarf.TagBaseType && size == 16 && !strings.Contains(debuginfo.Name(t), "complex") {
		return 16
	}
	if t.Tag == dwarf.TagArrayType {
		return s.alignment(s.follow(t), depth+1)
	}
	for _, e := range t.Children {
		if isField(e) {
			most = max(most, s.alignment(s.follow(e), depth+1))
		}
	}
	return most
}

func (v value) list() (value, error) {
	count, errCount := v.integerAt("_M_impl", "_M_node", "_M_size")
	first, err := v.integerAt("_M_impl", "_M_node", "_M_next")
	if err != nil || errCount != nil {
		return v, errors.Join(err, errCount)
	}
	return v.linked(chain{count, first, v.scope.word, v.argument("_Tp"), 16})
}

func (v value) hashTable() (value, error) {
	table, errTable := v.member("_M_h")
	count, errCount := table.integerAt("_M_element_count")
	first, err := table.integerAt("_M_before_begin", "_M_nxt")
	if err = errors.Join(errTable, errCount, err); err != nil {
		return v, err
	}
	return v.linked(chain{count, first, v.scope.word, table.argument("_Value"), 8})
}

func (v value) tree() (value, error) {
	tree, errTree := v.member("_M_t")
	count, errCount := tree.integerAt("_M_impl", "_M_node_count")
	first, err := tree.integerAt("_M_impl", "_M_header", "_M_left")
	if err = errors.Join(errTree, errCount, err); err != nil {
		return v, err
	}
	return v.linked(chain{count, first, v.scope.successor, tree.argument("_Val"), 32})
}

// successor returns the next node of a red-black tree.
func (s *Scope) successor(node uint64) (uint64, error) {
	const parent, left, right, tallest = 8, 16, 24, 128
	below, err := s.word(node + right)
	descending := below != 0
	for i := 0; i < tallest && err == nil; i++ {
		if descending {
			node = below
			if below, err = s.word(node + left); err == nil && below == 0 {
				return node, nil
			}
			continue
		}
		child := node
		if node, err = s.word(child + parent); err == nil {
			below, err = s.word(node + right)
		}
		if err == nil && below != child {
			return node, nil
		}
	}
	return 0, errors.Join(errNotSetUp, err)
}

func (v value) optional() (value, error) {
	if engaged, err := v.integerAt("_M_payload", "_M_engaged"); err != nil || engaged == 0 {
		return v.named(noValue), err
	}
	return v.path("_M_payload", "_M_payload", "_M_value")
}

const noValue, noObject = "nullopt", "nullptr"

func (v value) isSmartPointer() bool {
	if v.kind != record {
		return false
	}
	name := v.template()
	return (name == "unique_ptr" && v.has("_M_t")) || ((name == "shared_ptr" || name == "weak_ptr") && v.has("_M_ptr"))
}

// rawPointer returns the one inside a smart pointer.
func (v value) rawPointer() (value, error) {
	if v.template() != "unique_ptr" {
		return v.ownMember("_M_ptr")
	}
	// It is the first of a tuple, whose other member is the deleter.
	var search func(v value, depth int) (value, bool)
	search = func(v value, depth int) (value, bool) {
		if v.kind != record || depth > 8 {
			return v, false
		}
		if strings.HasPrefix(debuginfo.Name(v.entry), "_Head_base<0") {
			found, err := v.ownMember("_M_head_impl")
			return found, err == nil
		}
		for all, i := v.parts(), int64(0); i < all.count; i++ {
			if _, part, err := all.at(i); err == nil {
				if found, ok := search(part, depth+1); ok {
					return found, true
				}
			}
		}
		return v, false
	}
	if found, ok := search(v, 0); ok {
		return found, nil
	}
	return v, errors.New("this kind of unique_ptr cannot be read")
}

func (v value) pointee() (value, error) {
	p, err := v.rawPointer()
	if err != nil {
		return v, err
	}
	if address, err := p.integer(); err != nil || address == 0 {
		return v.named(noObject), err
	}
	if strings.Contains(debuginfo.Name(v.entry), " []") { // its length is not kept
		return p, nil
	}
	return p.dereference()
}

// dynamic returns the whole object of which v is a base, as its type_info tells.
func (v value) dynamic() value {
	if v.kind != record || v.data != nil || v.fortran() || !v.scope.hasVirtualTable(v.entry, 0) {
		return v
	}
	// A failed read gives 0, and so fails the next one too.
	table, _ := v.scope.word(v.address)
	toTop, _ := v.scope.word(table - 16)
	info, _ := v.scope.word(table - 8)
	at, _ := v.scope.word(info + 8)
	mangled, _, _ := value{scope: v.scope, address: at}.upToZero(1000)
	described, err := demangle.ToString("_ZTS" + strings.TrimPrefix(mangled, "*"))
	name := strings.ReplaceAll(strings.TrimPrefix(described, "typeinfo name for "), "(anonymous namespace)::", "")
	if err != nil || name == debuginfo.Name(v.entry) {
		return v
	}
	if owner, t := v.scope.findType(name); t != nil {
		if whole, err := owner.valueOf(t, v.address+toTop, nil); err == nil {
			return whole
		}
	}
	return v
}

func (s *Scope) hasVirtualTable(t *debuginfo.Entry, depth int) bool {
	return t != nil && depth < 16 && slices.ContainsFunc(t.Children, func(e *debuginfo.Entry) bool {
		return (e.Tag == dwarf.TagMember && strings.HasPrefix(debuginfo.Name(e), "_vptr")) ||
			(e.Tag == dwarf.TagInheritance && s.hasVirtualTable(s.bare(s.follow(e)), depth+1))
	})
}
