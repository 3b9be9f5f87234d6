package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"slices"
)

// This file reads what an optimising compiler notes about each call. GCC had forms of its own before DWARF 5.

const (
	tagGNUCallSite dwarf.Tag = 0x4109

	attrGNUValue     dwarf.Attr = 0x2111
	attrGNUDataValue dwarf.Attr = 0x2112
	attrGNUTarget    dwarf.Attr = 0x2113
	attrGNUTailCall  dwarf.Attr = 0x2115
	attrGNUAllCalls  dwarf.Attr = 0x2117
)

// Call is the entry of a call.
type Call struct{ *Entry }

func callsIn(function *Entry) (calls []Call) {
	Walk(function, "", func(e *Entry, _ string) bool {
		if e.Tag == dwarf.TagCallSite || e.Tag == tagGNUCallSite {
			calls = append(calls, Call{e})
		}
		return e.Tag == dwarf.TagLexDwarfBlock || e.Tag == dwarf.TagInlinedSubroutine
	})
	return calls
}

// CallReturningTo returns the call in a function that returns to an address.
func (u *Unit) CallReturningTo(function *Entry, address uint64) (Call, bool) {
	for _, c := range callsIn(function) {
		if at, ok := cmp.Or(c.Val(dwarf.AttrCallReturnPC), c.Val(dwarf.AttrLowpc)).(uint64); ok && at == address-u.Module.Bias() {
			return c, true
		}
	}
	return Call{}, false
}

// Callee returns the function that a call names, or nil.
func (u *Unit) Callee(c Call) *Entry {
	return cmp.Or(u.Module.Follow(c.Entry, dwarf.AttrCallOrigin), u.Module.Follow(c.Entry, dwarf.AttrAbstractOrigin))
}

// Calls reports whether a call names a function, which may be of another unit.
func (u *Unit) Calls(c Call, function *Entry) bool {
	callee := u.Callee(c)
	return callee != nil && identity(callee) != "" && identity(callee) == identity(function)
}

func expressionIn(e *Entry, attrs ...dwarf.Attr) []byte {
	for _, attr := range attrs {
		if code, ok := e.Val(attr).([]byte); ok {
			return code
		}
	}
	return nil
}

// Target returns the expression for the address that a call through a pointer goes to, or nil.
func (c Call) Target() []byte { return expressionIn(c.Entry, dwarf.AttrCallTarget, attrGNUTarget) }

// Passed is an argument of a call.
type Passed struct {
	// Location is where the callee finds it. Parameter is given instead for one that was left out.
	Location  []byte
	Parameter dwarf.Offset
	// Value and Pointee give it, and what it points to, in the caller's frame.
	Value, Pointee []byte
}

// Arguments returns those that the compiler has described.
func (c Call) Arguments() (arguments []Passed) {
	for _, e := range c.Children {
		parameter, _ := cmp.Or(e.Val(dwarf.AttrCallParameter), e.Val(dwarf.AttrAbstractOrigin)).(dwarf.Offset)
		arguments = append(arguments, Passed{expressionIn(e, dwarf.AttrLocation), parameter,
			expressionIn(e, dwarf.AttrCallValue, attrGNUValue), expressionIn(e, dwarf.AttrCallDataValue, attrGNUDataValue)})
	}
	return arguments
}

// MayJumpToItself reports whether tail calls within the unit can lead from a function
// back to it. Its arguments are then not those of the call that is on the stack.
func (u *Unit) MayJumpToItself(function *Entry) bool {
	for reached, i := []*Entry{function}, 0; i < len(reached); i++ {
		for _, c := range callsIn(reached[i]) {
			if c.Val(dwarf.AttrCallTailCall) == nil && c.Val(attrGNUTailCall) == nil {
				continue
			}
			if u.Callee(c) == nil || u.Calls(c, function) {
				return true
			}
			Walk(u.Tree(), "", func(e *Entry, _ string) bool {
				if e.Tag == dwarf.TagSubprogram && len(e.Ranges) > 0 && u.Calls(c, e) && !slices.Contains(reached, e) {
					reached = append(reached, e)
				}
				return e.Tag != dwarf.TagSubprogram
			})
		}
	}
	return false
}
