package eval

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/control/internal/debuginfo"
	"github.com/pdbg/pdbg/control/internal/locate"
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

// view returns how to read a class of the C++ library or a polymorphic variable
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
	case name == "basic_string" && v.stringLibrary() != "":
		return value.stdString
	case name == "vector" && v.has("_M_impl"):
		return value.vector
	case name == "deque" && v.has("_M_impl"):
		return value.deque
	case name == "list" && v.has("_M_impl"):
		return value.list
	case isTree(name) && v.has("_M_t"):
		return value.tree
	case strings.HasPrefix(name, "unordered_") && v.has("_M_h"):
		return value.hashTable
	case name == "optional" && v.has("_M_payload"):
		return func(v value) (value, error) {
			return v.optional([]string{"_M_payload", "_M_engaged"}, []string{"_M_payload", "_M_payload", "_M_value"})
		}
	case name == "tuple" && v.has("_M_head_impl"):
		return func(v value) (value, error) { return v.tuple("_Head_base<", "_M_head_impl") }
	case name == "variant" && v.has("_M_index"):
		return value.variant
	case v.isSmartPointer():
		return value.pointee
	}
	return v.libcxxView()
}

func isTree(template string) bool {
	return slices.Contains([]string{"map", "multimap", "set", "multiset"}, template)
}

// template returns the name of a class without its arguments.
func (v value) template() string {
	if v.entry == nil {
		return ""
	}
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
	n, err := value{scope: s, kind: unsigned, size: 8, place: place{address: address}}.integer()
	return uint64(n), err
}

var (
	errNotSetUp    = errors.New("it is not initialised")
	errUndescribed = locate.Unreadable("the compiler has left its type out of the debug information; with clang, add -fstandalone-debug")
)

// stringLibrary tells whose string a class is. clang only declares those of the standard
// libraries, so it goes by their namespaces too.
func (v value) stringLibrary() (namespace string) {
	switch {
	case v.has("_M_dataplus") && v.has("_M_string_length"):
		return "std::__cxx11::"
	case v.has("__r_") || v.has("__rep_"):
		return "std::__1::"
	case v.entry.Val(dwarf.AttrDeclaration) != nil && strings.HasPrefix(debuginfo.Name(v.entry), "basic_string<char,"):
		if namespace = v.scope.Unit.NamespaceOf(v.entry); namespace == "std::__cxx11::" || namespace == "std::__1::" {
			return namespace
		}
	}
	return ""
}

// stringSizes are those of a string that is only declared.
var stringSizes = map[string]int64{"std::__cxx11::": 32, "std::__1::": 24}

var plainChar = debuginfo.BaseType("char", encodedChar, 1)

func (v value) stdString() (value, error) {
	text := value{scope: v.scope, kind: array, element: cmp.Or(v.argument("_CharT"), plainChar)}
	character, err := v.scope.valueOf(text.element, 0, nil)
	var length int64
	if err == nil && v.stringLibrary() == "std::__1::" {
		text.place, length, err = v.libcxxString(character.size)
	} else if err == nil {
		var data []byte
		data, err = v.bytes(0, 16)
		text.address, length = widen(data[:8]), int64(widen(data[8:]))
	}
	text.dimensions = []dimension{{0, max(length, 0), character.size}}
	return text, err
}

func (v value) vector() (value, error) {
	if start, err := v.path("_M_impl", "_M_start"); err == nil && start.kind == record {
		return v.bits()
	}
	return v.between([]string{"_M_impl", "_M_start"}, []string{"_M_impl", "_M_finish"})
}

// between returns the elements from one member's address up to another's.
func (v value) between(first, last []string) (value, error) {
	start, err := v.path(first...)
	end, errEnd := v.integerAt(last...)
	if err != nil || errEnd != nil {
		return v, cmp.Or(err, errEnd)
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
	return v.bitsAt(start, 8*(end-start)+rest), cmp.Or(errStart, errEnd, err)
}

func (v value) bitsAt(start, count int64) value {
	return v.sequence(max(0, count), func(i int64) (value, error) {
		word, err := v.scope.word(uint64(start + i/64*8))
		return booleanValue(word>>(i%64)&1 != 0), err
	})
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
	return v.inBlocks(ends[0].node, func(size int64) (perBlock, skipped, count int64) {
		const blockBytes = 512
		perBlock, skipped = max(1, blockBytes/size), (ends[0].current-ends[0].first)/size
		return perBlock, skipped, (ends[1].node-ends[0].node)/8*perBlock + (ends[1].current-ends[1].first)/size - skipped
	})
}

// inBlocks returns the elements of a deque, given the address of its blocks' addresses.
func (v value) inBlocks(blocks int64, measure func(size int64) (perBlock, skipped, count int64)) (value, error) {
	t := v.argument("_Tp")
	first, err := v.scope.valueOf(t, 0, nil)
	if err != nil || first.size <= 0 {
		return v, cmp.Or(err, errUndescribed)
	}
	perBlock, skipped, count := measure(first.size)
	return v.sequence(max(0, count), func(i int64) (value, error) {
		block, err := v.scope.word(uint64(blocks + (i+skipped)/perBlock*8))
		if err != nil {
			return value{}, err
		}
		return v.scope.valueOf(t, block+uint64((i+skipped)%perBlock*first.size), nil)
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
	if c.count < 0 {
		return v, errNotSetUp
	} else if c.holds == nil {
		return v, errUndescribed
	}
	alignment := v.scope.alignment(c.holds, 0)
	c.header = (c.header + alignment - 1) / alignment * alignment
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

// alignment returns that of a type.
func (s *Scope) alignment(t *debuginfo.Entry, depth int) uint64 {
	const ofPointer = 8
	if t = s.bare(t); t == nil || depth > 8 || t.Tag == dwarf.TagPointerType || t.Tag == dwarf.TagReferenceType || t.Val(dwarf.AttrDeclaration) != nil {
		return ofPointer
	}
	stated, _ := t.Val(dwarf.AttrAlignment).(int64)
	size, _ := t.Val(dwarf.AttrByteSize).(int64)
	most := uint64(max(1, stated))
	switch t.Tag {
	case dwarf.TagBaseType, dwarf.TagEnumerationType:
		if t.Val(dwarf.AttrEncoding) == int64(encodedComplex) {
			size /= 2
		}
		return max(most, uint64(size))
	case dwarf.TagArrayType:
		return max(most, s.alignment(s.follow(t), depth+1))
	}
	for _, e := range t.Children {
		if stated, _ := e.Val(dwarf.AttrAlignment).(int64); isField(e) {
			most = max(most, uint64(stated), s.alignment(s.follow(e), depth+1))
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
	return v.linked(chain{count, first, links{parent: 8, left: 16, right: 24}.successor(v.scope), tree.argument("_Val"), 32})
}

// links are the offsets in a node of a red-black tree.
type links struct{ parent, left, right uint64 }

// successor returns what finds the next node.
func (l links) successor(s *Scope) func(node uint64) (uint64, error) {
	const tallest = 128
	return func(node uint64) (uint64, error) {
		below, err := s.word(node + l.right)
		descending := below != 0
		for i := 0; i < tallest && err == nil; i++ {
			if descending {
				node = below
				if below, err = s.word(node + l.left); err == nil && below == 0 {
					return node, nil
				}
				continue
			}
			child := node
			if node, err = s.word(child + l.parent); err == nil {
				below, err = s.word(node + l.right)
			}
			if err == nil && below != child {
				return node, nil
			}
		}
		return 0, errors.Join(errNotSetUp, err)
	}
}
