package eval

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// function is one that pdbg works out by itself.
type function struct {
	least, most int
	call        func(arguments []expression) (value, error)
}

var functions = map[string]function{
	"isnan":       test(math.IsNaN),
	"ieee_is_nan": test(math.IsNaN),
	"isinf":       test(func(x float64) bool { return math.IsInf(x, 0) }),
	"isfinite":    test(isFinite),
	"sqrt":        ofFloat(func(x float64) value { return floatValue(math.Sqrt(x)) }),
	"fabs":        ofFloat(func(x float64) value { return floatValue(math.Abs(x)) }),
	"abs": {1, 1, func(a []expression) (value, error) {
		return choose(combine("<", a[0], constant(integerValue(0))), combine("-", constant(integerValue(0)), a[0]), a[0])()
	}},
	"min":        {2, 2, func(a []expression) (value, error) { return choose(combine("<", a[1], a[0]), a[1], a[0])() }},
	"max":        {2, 2, func(a []expression) (value, error) { return choose(combine(">", a[1], a[0]), a[1], a[0])() }},
	"mod":        {2, 2, func(a []expression) (value, error) { return combine("mod", a[0], a[1])() }},
	"len":        {1, 1, func(a []expression) (value, error) { return then(a[0], value.count)() }},
	"size":       bound(func(d dimension) int64 { return d.count }),
	"lbound":     bound(func(d dimension) int64 { return d.lower }),
	"ubound":     bound(func(d dimension) int64 { return d.lower + d.count - 1 }),
	"allocated":  {1, 1, exists},
	"associated": {1, 1, exists},
	"sizeof":     {1, 1, func(a []expression) (value, error) { return then(a[0], value.sizeOf)() }},
}

func isFinite(x float64) bool { return x-x == 0 } //nolint:staticcheck // it is NaN otherwise

func ofFloat(f func(float64) value) function {
	return function{1, 1, func(a []expression) (value, error) {
		return then(a[0], func(v value) (value, error) {
			x, err := v.float()
			return f(x), err
		})()
	}}
}

func test(holds func(float64) bool) function {
	return ofFloat(func(x float64) value { return booleanValue(holds(x)) })
}

// choose is the conditional operator.
func choose(condition, yes, no expression) expression {
	return then(condition, func(v value) (value, error) {
		holds, err := v.truth()
		if err != nil {
			return v, err
		} else if holds {
			return yes()
		}
		return no()
	})
}

// bound is a function of one dimension, which may be left out if there is no other.
// The function size, which gives 1 for a dimension of one element at 0, takes them all.
func bound(of func(dimension) int64) function {
	return function{1, 2, func(a []expression) (value, error) {
		v, err := then(a[0], value.contents)()
		if err != nil {
			return v, err
		}
		n := int64(1)
		if len(a) == 2 {
			if n, err = integerOf(a[1]); err != nil {
				return v, err
			}
		} else if of(dimension{count: 1}) == 1 {
			return v.elementCount()
		} else if len(v.dimensions) > 1 {
			return v, errors.New("give the dimension too, as in lbound(a, 1)")
		}
		if v.kind != array || n < 1 || n > int64(len(v.dimensions)) || v.dimensions[n-1].count < 0 {
			return v, fmt.Errorf("%s has no dimension %d with known bounds", v.typeName(), n)
		}
		return integerValue(of(v.dimensions[n-1])), nil
	}}
}

func integerOf(e expression) (int64, error) {
	v, err := e()
	if err != nil {
		return 0, err
	}
	return v.integer()
}

// elementCount returns the number of all the elements of an array or a container.
func (v value) elementCount() (value, error) {
	if v.kind == array && !slices.ContainsFunc(v.dimensions, func(d dimension) bool { return d.count < 0 }) {
		return integerValue(v.length()), nil
	} else if v.kind == collection {
		return integerValue(v.items.count), nil
	}
	return v, fmt.Errorf("the size of %s is not known", v.typeName())
}

// count is len: that of a string or a container, or of an array's first dimension.
func (v value) count() (value, error) {
	v, err := v.contents()
	switch {
	case err != nil:
		return v, err
	case v.kind == fixedString && v.scope != nil:
		return integerValue(v.size), nil
	case v.kind == fixedString:
		return integerValue(int64(len([]rune(string(v.data))))), nil
	case v.kind == array && v.dimensions[0].count >= 0:
		return integerValue(v.dimensions[0].count), nil
	}
	return v.elementCount()
}

func (v value) sizeOf() (value, error) {
	if v.kind == array {
		first, err := v.part(v.element, 0)
		return integerValue(first.size * v.length()), err
	}
	return integerValue(v.size), nil
}

func exists(a []expression) (value, error) {
	v, err := then(a[0], value.contents)()
	if errors.Is(err, errNotAllocated) || errors.Is(err, errNotAssociated) {
		return booleanValue(false), nil
	} else if err == nil && v.kind == pointer {
		holds, err := v.truth()
		return booleanValue(holds), err
	}
	return booleanValue(true), err
}

// method works out a member function without arguments of a standard class.
func (v value) method(name string) (value, error) {
	if name == "get" && v.isSmartPointer() {
		return v.rawPointer()
	}
	if v.kind == pointer {
		return then(v.dereference, func(v value) (value, error) { return v.method(name) })()
	}
	held, err := v.contents()
	switch {
	case err != nil:
		return held, err
	case name == "has_value" || name == "value":
		if name == "has_value" {
			return booleanValue(held.words != noValue), nil
		}
		return held, nil
	case name == "data":
		return held.addressOf()
	}
	size, err := held.elementCount()
	n, _ := size.integer()
	switch {
	case err != nil:
		return size, fmt.Errorf("functions cannot be called, and %s is no standard container", v.typeName())
	case name == "empty":
		return booleanValue(n == 0), nil
	case name == "front":
		return held.follow([]int64{0})
	case name == "back":
		return held.follow([]int64{n - 1})
	}
	return size, nil
}

var methods = []string{"size", "length", "empty", "front", "back", "data", "get", "has_value", "value"}

// call reads a call of one of the functions, if one comes next; otherwise it returns nil.
func (p *parser) call() expression {
	name := strings.TrimPrefix(p.peek(), "std::")
	if p.fortran {
		name = strings.ToLower(name)
	}
	f, known := functions[name]
	if !known || len(p.tokens) < 2 || p.tokens[1] != "(" {
		return nil
	}
	if p.fortran && p.scope != nil && p.scope.isArray(name) { // the names are not reserved
		return nil
	}
	p.tokens = p.tokens[2:]
	if t, n, plain := readType(p.tokens); name == "sizeof" && t.words != nil && n < len(p.tokens) && p.tokens[n] == ")" && (!plain || p.namesType(t.words[0])) {
		p.tokens = p.tokens[n+1:]
		return then(func() (value, error) { return p.scope.zeroOf(t) }, value.sizeOf)
	}
	var arguments []expression
	for more := true; more; more = p.accept(",") != "" {
		arguments = append(arguments, p.conditional())
	}
	p.expect(")")
	if p.err == nil && (len(arguments) < f.least || len(arguments) > f.most) {
		p.err = fmt.Errorf("%s does not take %d arguments", name, len(arguments))
	}
	return func() (value, error) { return f.call(arguments) }
}

// isArray reports whether a name is that of an array of this frame or unit.
func (s *Scope) isArray(name string) bool {
	near := *s
	near.Modules = nil
	v, err := near.lookup(name)
	return err == nil && v.kind == array
}

func errNoCalls() error {
	return fmt.Errorf("the program's functions cannot be called; there are %s, and .%s()", strings.Join(slices.Sorted(maps.Keys(functions)), ", "), strings.Join(methods, "(), ."))
}
