package eval

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/pdbg/pdbg/control/internal/debuginfo"
)

// This file reads the classes of C++ that hold one value or a few: optionals, tuples, variants and smart pointers.

func (v value) optional(engaged, held []string) (value, error) {
	if engaged, err := v.integerAt(engaged...); err != nil || engaged == 0 {
		return v.named(noValue), err
	}
	return v.path(held...)
}

// leaves returns the base classes and members, at any depth, whose types' names start like "_Head_base<", by the number after that.
func (v value) leaves(prefix string, found map[int]value, depth int) map[int]value {
	const deepest = 256
	var index int
	if _, err := fmt.Sscanf(debuginfo.Name(v.entry), prefix+"%d", &index); err == nil {
		found[index] = v
		return found
	}
	for _, e := range v.entry.Children {
		if isField(e) && depth < deepest && len(found) < deepest {
			if part, err := v.field(e); err == nil && part.kind == record {
				part.leaves(prefix, found, depth+1)
			}
		}
	}
	return found
}

// tuple reads one whose elements are the members of leaves. One of an empty class may be the leaf's base instead.
func (v value) tuple(leaf, member string) (value, error) {
	leaves := v.leaves(leaf, map[int]value{}, 0)
	return v.sequence(int64(len(leaves)), func(i int64) (value, error) {
		if !leaves[int(i)].has(member) {
			return v.named("{}"), nil
		}
		return leaves[int(i)].ownMember(member)
	}), nil
}

func (v value) variantIndex() (value, error) {
	index, err := v.ownMember("_M_index")
	if errors.Is(err, errNoMember) {
		index, err = then(func() (value, error) { return v.compressed("__impl_", "__impl") }, func(v value) (value, error) { return v.member("__index") })()
	}
	if err != nil {
		return v, err
	}
	n, err := index.integer()
	return integerValue(n), err
}

func (v value) variant() (value, error) {
	index, errIndex := v.integerAt("_M_index")
	alternatives, err := v.ownMember("_M_u")
	if err = cmp.Or(errIndex, err); err != nil {
		return v, err
	}
	slot, err := alternatives.alternative(index, "_M_rest", "_M_first")
	if err != nil || slot.kind == phrase {
		return slot, err
	}
	if t := slot.argument("_Type"); t != nil { // a class with a destructor lies in raw storage
		return slot.part(t, 0)
	}
	types := slices.Concat(v.pack(), make([]*debuginfo.Entry, index+1))
	if types[index] != nil {
		return slot.part(types[index], 0)
	}
	return slot.ownMember("_M_storage")
}

// pack returns the types that a variadic template was given.
func (v value) pack() (types []*debuginfo.Entry) {
	const tagPack = 0x4107
	for _, e := range v.entry.Children {
		for i := 0; e.Tag == tagPack && i < len(e.Children); i++ {
			types = append(types, v.scope.follow(e.Children[i]))
		}
	}
	return types
}

// alternative goes down the nested unions of a variant. An index beyond them says that it has no value.
func (v value) alternative(index int64, rest string, first ...string) (_ value, err error) {
	for ; index > 0 && err == nil; index-- {
		v, err = v.ownMember(rest)
	}
	if index < 0 || errors.Is(err, errNoMember) || (err == nil && !v.has(first[0])) {
		return v.named("valueless"), nil
	} else if err != nil {
		return v, err
	}
	return v.path(first...)
}

const noValue, noObject = "nullopt", "nullptr"

func (v value) isSmartPointer() bool {
	if v.kind != record {
		return false
	}
	name := v.template()
	return (name == "unique_ptr" || name == "shared_ptr" || name == "weak_ptr") && (v.has("_M_t") || v.has("_M_ptr") || v.has("__ptr_"))
}

// rawPointer returns the one inside a smart pointer.
func (v value) rawPointer() (value, error) {
	if !v.has("_M_t") {
		return v.compressed("_M_ptr", "__ptr_")
	}
	// It is the first of a tuple, whose other member is the deleter.
	if first, found := v.leaves("_Head_base<", map[int]value{}, 0)[0]; found {
		return first.ownMember("_M_head_impl")
	}
	return v, errUndescribed
}

func (v value) pointee() (value, error) {
	p, err := v.rawPointer()
	if err != nil {
		return v, err
	}
	if address, err := p.integer(); err != nil || address == 0 {
		return v.named(noObject), err
	}
	if strings.Contains(debuginfo.Name(v.entry), "[]") { // its length is not kept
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
	mangled, _, _ := value{scope: v.scope, place: place{address: at}}.upToZero(1000)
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
