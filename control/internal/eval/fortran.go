package eval

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"strings"

	"github.com/pdbg/pdbg/control/internal/debuginfo"
)

var errNotAllocated, errNotAssociated = errors.New("not allocated"), errors.New("not associated")

// polymorphic returns the object in a CLASS variable. gfortran names the table of
// its type like __state_MOD___vtab_state_Gas, with the type's initial in capitals.
func (v value) polymorphic() (value, error) {
	data, err := v.ownMember("_data")
	if err != nil {
		return data, err
	}
	if data.kind == pointer {
		if address, err := data.integer(); err == nil && address == 0 {
			return data, errNotAllocated
		}
		if data, err = data.dereference(); err != nil {
			return data, err
		}
	}
	table, _ := v.ownMember("_vptr")
	address, _ := table.integer() // without it, the declared type stands
	_, name, _ := strings.Cut(v.scope.symbolAt(uint64(address)), "__vtab_")
	initial := strings.IndexFunc(name, func(r rune) bool { return r >= 'A' && r <= 'Z' })
	if initial < 0 || data.kind == array {
		if size, err := table.integerAt("_size"); err == nil && data.kind == array {
			data = data.withElementsOf(size)
		}
		return data, nil
	}
	name, _, _ = strings.Cut(name[initial:], ".")
	if owner, t := v.scope.findType(name); t != nil {
		return owner.valueOf(t, data.address, nil)
	}
	return data, nil
}

// withElementsOf returns an array whose elements are really of another size.
func (v value) withElementsOf(size int64) value {
	first, err := v.part(v.element, 0)
	if err != nil || first.size <= 0 || v.dimensions[0].stride%size == 0 {
		return v
	}
	v.dimensions = append([]dimension(nil), v.dimensions...)
	for i := range v.dimensions {
		v.dimensions[i].stride = v.dimensions[i].stride / first.size * size
	}
	return v
}

// column returns one member of all the elements of an array, as in ps%id or cells[0:16].rho.
func (v value) column(name string) (value, error) {
	first, err := v.part(v.element, 0)
	size := first.size
	if err == nil && first.kind != record {
		err = fmt.Errorf("%w %s in %s", errNoMember, name, cmp.Or(first.typeName(), "the elements"))
	} else if err == nil {
		first, err = first.ownMember(name)
	}
	if err != nil {
		return first, err
	}
	if (first.kind == array && v.fortran()) || first.data != nil || first.address-v.address >= uint64(size) {
		return first, fmt.Errorf("%s is an array or is allocated apart; choose one element first", name)
	}
	v.element, v.address, v.declared = first.declared, first.address, nil
	return v, nil
}

// target returns the number or string that a Fortran pointer or allocatable stands for.
func (v value) target() (value, error) {
	t := v.scope.bare(v.element)
	if t == nil || (t.Tag != dwarf.TagStringType && t.Tag != dwarf.TagBaseType) || debuginfo.Name(t) == "void" {
		return v, nil
	}
	if address, err := v.integer(); err == nil && address == 0 {
		return v, errNotAllocated
	}
	return v.dereference()
}
