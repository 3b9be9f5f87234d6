package eval

import (
	"cmp"
	"errors"
	"strings"

	"github.com/pdbg/pdbg/control/internal/debuginfo"
)

// This file reads the containers of LLVM's libc++.

// libcxxView is view for those.
func (v value) libcxxView() func(value) (value, error) {
	switch name := v.template(); {
	case name == "array" && v.has("__elems_"):
		return func(v value) (value, error) { return v.member("__elems_") }
	case name == "complex" && v.has("__re_"):
		return value.libcxxComplex
	case name == "vector" && v.has("__begin_") && v.has("__end_"):
		return func(v value) (value, error) { return v.between([]string{"__begin_"}, []string{"__end_"}) }
	case name == "vector" && v.has("__begin_") && v.has("__size_"):
		return value.libcxxBits
	case name == "deque" && v.has("__map_"):
		return value.libcxxDeque
	case name == "list" && v.has("__end_"):
		return value.libcxxList
	case isTree(name) && v.has("__tree_"):
		return value.libcxxTree
	case strings.HasPrefix(name, "unordered_") && v.has("__table_"):
		return value.libcxxHashTable
	case name == "optional" && v.has("__engaged_"):
		return func(v value) (value, error) { return v.optional([]string{"__engaged_"}, []string{"__val_"}) }
	case name == "tuple" && v.has("__base_"):
		return func(v value) (value, error) { return v.tuple("__tuple_leaf<", "__value_") }
	case name == "variant" && (v.has("__impl_") || v.has("__impl")):
		return value.libcxxVariant
	}
	return nil
}

// compressed returns the first of some members that a class has. Before version 20 it may be
// the first of a pair, whose other is an allocator or the like.
func (v value) compressed(names ...string) (member value, err error) {
	for _, name := range names {
		if member, err = v.ownMember(name); !errors.Is(err, errNoMember) {
			break
		}
	}
	if err == nil && member.kind == record && member.template() == "__compressed_pair" {
		return member.ownMember("__value_")
	}
	return member, err
}

func (v value) compressedInteger(names ...string) (int64, error) {
	return integerOf(func() (value, error) { return v.compressed(names...) })
}

func (v value) libcxxComplex() (value, error) {
	re, err := v.member("__re_")
	if err != nil || re.kind != floating {
		return re, cmp.Or(err, errors.New("only complex numbers of real ones can be shown"))
	}
	re.kind, re.size, re.declared = complexNumber, 2*re.size, nil
	return re, nil
}

// libcxxString goes by the layout. The lowest bit says whether the characters lie apart.
func (v value) libcxxString(width int64) (start place, length int64, err error) {
	data, err := v.bytes(0, 24)
	if err != nil {
		return start, 0, err
	} else if data[0]&1 == 0 {
		return v.from(width), int64(data[0] >> 1), nil
	}
	return place{address: widen(data[16:])}, int64(widen(data[8:16])), nil
}

func (v value) libcxxBits() (value, error) {
	start, errStart := v.integerAt("__begin_")
	count, err := v.integerAt("__size_")
	return v.bitsAt(start, count), errors.Join(errStart, err)
}

func (v value) libcxxDeque() (value, error) {
	const blockBytes, fewest = 4096, 16
	blocks, errBlocks := v.integerAt("__map_", "__begin_")
	skipped, errSkipped := v.integerAt("__start_")
	count, err := v.compressedInteger("__size_")
	if err = errors.Join(errBlocks, errSkipped, err); err != nil {
		return v, err
	}
	return v.inBlocks(blocks, func(size int64) (perBlock, first, n int64) { return max(fewest, blockBytes/size), skipped, count })
}

func (v value) libcxxList() (value, error) {
	count, errCount := v.compressedInteger("__size_", "__size_alloc_")
	first, err := v.integerAt("__end_", "__next_")
	if err = errors.Join(errCount, err); err != nil {
		return v, err
	}
	return v.linked(chain{count, first, func(node uint64) (uint64, error) { return v.scope.word(node + 8) }, v.argument("_Tp"), 16})
}

// held returns the type of a set's keys or of a map's pairs, which its allocator was given.
func (v value) held() *debuginfo.Entry {
	allocator := value{scope: v.scope, entry: v.scope.bare(cmp.Or(v.argument("_Allocator"), v.argument("_Alloc")))}
	if !strings.HasSuffix(v.template(), "map") {
		return cmp.Or(v.argument("_Key"), v.argument("_Value"))
	} else if allocator.entry == nil {
		return nil
	}
	return allocator.argument("_Tp")
}

func (v value) libcxxTree() (value, error) {
	const isBlackEnds = 25 // a value fills the padding after that
	tree, errTree := v.member("__tree_")
	count, errCount := tree.compressedInteger("__size_", "__pair3_")
	first, err := tree.integerAt("__begin_node_")
	if err = errors.Join(errTree, errCount, err); err != nil {
		return v, err
	}
	return v.linked(chain{count, first, links{left: 0, right: 8, parent: 16}.successor(v.scope), v.held(), isBlackEnds})
}

func (v value) libcxxHashTable() (value, error) {
	table, errTable := v.member("__table_")
	count, errCount := table.compressedInteger("__size_", "__p2_")
	head, errHead := table.compressed("__first_node_", "__p1_")
	first, err := head.integerAt("__next_")
	if err = errors.Join(errTable, errCount, errHead, err); err != nil {
		return v, err
	}
	return v.linked(chain{count, first, v.scope.word, v.held(), 16})
}

func (v value) libcxxVariant() (value, error) {
	inner, errInner := v.compressed("__impl_", "__impl")
	index, errIndex := inner.integerAt("__index")
	alternatives, err := inner.member("__data")
	if err = errors.Join(errInner, errIndex, err); err != nil {
		return v, err
	}
	return alternatives.alternative(index, "__tail", "__head", "__value")
}
