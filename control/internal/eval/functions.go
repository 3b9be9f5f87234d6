package eval

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/cmplx"
	"slices"
	"strconv"
	"strings"
)

// function is one that pdbg works out by itself.
type function struct {
	least, most int
	// call gets nil for an argument that was left out before one given by its keyword.
	call     func(arguments []expression) (value, error)
	keywords []string
}

// mostArguments bounds those of min and max.
const mostArguments = 100

var functions = map[string]function{
	"isnan":          test(math.IsNaN),
	"ieee_is_nan":    test(math.IsNaN),
	"isinf":          test(func(x float64) bool { return math.IsInf(x, 0) }),
	"isfinite":       test(isFinite),
	"ieee_is_finite": test(isFinite),
	"sqrt":           mathematical(math.Sqrt, cmplx.Sqrt),
	"exp":            mathematical(math.Exp, cmplx.Exp),
	"log":            mathematical(math.Log, cmplx.Log),
	"log10":          mathematical(math.Log10, cmplx.Log10),
	"sin":            mathematical(math.Sin, cmplx.Sin),
	"cos":            mathematical(math.Cos, cmplx.Cos),
	"abs":            ofNumbers(1, absolute),
	"fabs":           ofNumbers(1, absolute),
	"min":            ofNumbers(mostArguments, pick("<")),
	"max":            ofNumbers(mostArguments, pick(">")),
	"mod":            ofNumbers(2, func(a []value) (value, error) { return apply("mod", a[0], a[1]) }),
	"int":            ofNumbers(1, toInteger),
	"real":           {least: 1, most: 2, call: toReal, keywords: []string{"a", "kind"}},
	"dble":           partOf(func(z complex128) float64 { return real(z) }),
	"aimag":          partOf(func(z complex128) float64 { return imag(z) }),
	"conjg":          ofNumbers(1, conjugated),

	"sum":         reduction(running("+", integerValue(0))),
	"product":     reduction(running("*", integerValue(1))),
	"norm2":       reduction(norm),
	"maxval":      reduction(extreme(">", itself)),
	"minval":      reduction(extreme("<", itself)),
	"maxloc":      reduction(extreme(">", position)),
	"minloc":      reduction(extreme("<", position)),
	"count":       reduction(counting(func(holding, _ int64) value { return integerValue(holding) })),
	"any":         reduction(counting(func(holding, _ int64) value { return booleanValue(holding > 0) })),
	"all":         reduction(counting(func(holding, all int64) value { return booleanValue(holding == all) })),
	"dot_product": {least: 2, most: 2, call: dotProduct},

	"len":        ofOne(value.count),
	"size":       bound(func(d dimension) int64 { return d.count }, value.elementCount),
	"shape":      ofOne(value.shape),
	"lbound":     bound(func(d dimension) int64 { return d.lower }, nil),
	"ubound":     bound(func(d dimension) int64 { return d.lower + d.count - 1 }, nil),
	"allocated":  {least: 1, most: 1, call: exists},
	"associated": {least: 1, most: 1, call: exists},
	"sizeof":     ofOne(value.sizeOf),
}

func isFinite(x float64) bool { return x-x == 0 } //nolint:staticcheck // it is NaN otherwise

func ofOne(f func(value) (value, error)) function {
	return function{least: 1, most: 1, call: func(a []expression) (value, error) { return then(a[0], f)() }}
}

// ofNumbers is a function of numbers that takes whole arrays too.
func ofNumbers(most int, f func([]value) (value, error)) function {
	return function{least: min(most, 2), most: most, call: func(a []expression) (value, error) {
		var arguments []value
		for _, argument := range a {
			v, err := argument()
			if err != nil {
				return v, err
			}
			v.isSection = true // no function here takes an address
			arguments = append(arguments, v)
		}
		return elemental(f, arguments...)
	}}
}

func partOf(part func(complex128) float64) function {
	return ofNumbers(1, func(a []value) (value, error) {
		z, err := a[0].complex()
		return floatValue(part(z)), err
	})
}

func toInteger(a []value) (value, error) {
	if a[0].isInteger() {
		n, err := a[0].integer()
		return integerValue(n), err
	}
	z, err := a[0].complex()
	return integerValue(int64(real(z))), err
}

func test(holds func(float64) bool) function {
	return ofNumbers(1, func(a []value) (value, error) {
		x, err := a[0].float()
		return booleanValue(holds(x)), err
	})
}

func mathematical(ofReal func(float64) float64, ofComplex func(complex128) complex128) function {
	return ofNumbers(1, func(a []value) (value, error) {
		z, err := a[0].complex()
		if a[0].kind == complexNumber {
			return complexValue(ofComplex(z)), err
		}
		return floatValue(ofReal(real(z))), err
	})
}

func absolute(a []value) (value, error) {
	if a[0].isInteger() && a[0].kind != unsigned {
		n, err := a[0].integer()
		return integerValue(max(n, -n)), err
	} else if a[0].isInteger() {
		return a[0], nil
	}
	z, err := a[0].complex()
	return floatValue(cmplx.Abs(z)), err
}

// pick is min or max. Its result is real if any argument is.
func pick(beats string) func([]value) (value, error) {
	return func(a []value) (value, error) {
		best := a[0]
		for _, v := range a[1:] {
			comparison, err := apply(beats, v, best)
			if err != nil {
				return v, err
			} else if comparison.data[0] != 0 {
				best = v
			}
		}
		if best.kind != floating && slices.ContainsFunc(a, func(v value) bool { return v.kind == floating }) {
			x, err := best.float()
			return floatValue(x), err
		}
		return best, nil
	}
}

// toReal is Fortran's real, which has single precision unless it is given a kind or a complex number.
func toReal(a []expression) (value, error) {
	var size int64
	if len(a) == 2 {
		var err error
		if size, err = integerOf(a[1]); err != nil {
			return value{}, err
		}
	}
	return ofNumbers(1, func(v []value) (value, error) {
		z, err := v[0].complex()
		if size == 4 || (size == 0 && (v[0].kind != complexNumber || v[0].size == 8)) {
			return value{kind: floating, size: 4, place: integerValue(int64(math.Float32bits(float32(real(z))))).place}, err
		}
		return floatValue(real(z)), err
	}).call(a[:1])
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

// bound is a function of one dimension. Without that it is whole, if that is given, or else an array with all of them.
func bound(of func(dimension) int64, whole func(value) (value, error)) function {
	return function{least: 1, most: 2, keywords: []string{"array", "dim"}, call: func(a []expression) (value, error) {
		v, err := then(a[0], value.contents)()
		if err != nil {
			return v, err
		} else if len(a) == 1 && whole != nil {
			return whole(v)
		}
		one := func(n int64) (value, error) {
			if v.kind != array || n < 1 || n > int64(len(v.dimensions)) || v.dimensions[n-1].count < 0 {
				return v, fmt.Errorf("%s has no dimension %d with known bounds", cmp.Or(v.typeName(), "a number"), n)
			}
			d := v.dimensions[n-1]
			if v.isSection && v.fortran() {
				d.lower = 1
			}
			return integerValue(of(d)), nil
		}
		if len(a) == 2 {
			n, err := integerOf(a[1])
			if err != nil {
				return v, err
			}
			return one(n)
		}
		all := make([]value, max(1, len(v.dimensions)))
		for i := range all {
			if all[i], err = one(int64(i + 1)); err != nil {
				return v, err
			}
		}
		if len(all) == 1 { // a number is of more use
			return all[0], nil
		}
		return v.scope.vectorOf(all), nil
	}}
}

func (v value) shape() (value, error) {
	v, err := v.contents()
	if err == nil && (v.kind != array || slices.Min(v.extents()) < 0) {
		err = fmt.Errorf("%s has no known shape", cmp.Or(v.typeName(), "a number"))
	}
	if err != nil {
		return v, err
	}
	var extents []value
	for _, extent := range v.extents() {
		extents = append(extents, integerValue(extent))
	}
	return v.scope.vectorOf(extents), nil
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
	if name == "index" && v.kind == record && v.template() == "variant" {
		return v.variantIndex()
	}
	held, err := v.contents()
	switch {
	case err != nil:
		return held, err
	case (name == "real" || name == "imag") && held.kind == complexNumber:
		return held.half(name == "imag"), nil
	case name == "real" || name == "imag" || name == "index" || name == "get":
		return held, fmt.Errorf("functions cannot be called, and %s is no standard class with %s()", v.typeName(), name)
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

var methods = []string{"size", "length", "empty", "front", "back", "data", "get", "has_value", "value", "index", "real", "imag"}

// call reads a call of one of the functions, if one comes next; otherwise it returns nil.
func (p *parser) call() expression {
	name := strings.TrimPrefix(p.peek(), "std::")
	if p.fortran {
		name = strings.ToLower(name)
	}
	if name == "get" && !p.fortran && len(p.tokens) > 4 && p.tokens[1] == "<" && p.tokens[3] == ">" && p.tokens[4] == "(" {
		return p.get()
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
		at := len(arguments)
		if len(p.tokens) > 1 && p.tokens[1] == "=" {
			if at = slices.Index(f.keywords, strings.ToLower(p.peek())); at < len(arguments) && (at < 0 || arguments[at] != nil) {
				p.fail("an argument of " + name)
				break
			}
			p.tokens = p.tokens[2:]
		}
		arguments = append(arguments, make([]expression, max(0, at+1-len(arguments)))...)
		arguments[at] = p.conditional()
	}
	p.expect(")")
	if p.err == nil && (len(arguments) < f.least || len(arguments) > f.most || arguments[0] == nil) {
		p.err = fmt.Errorf("%s does not take %d arguments", name, len(arguments))
	}
	return func() (value, error) { return f.call(arguments) }
}

// get reads std::get<N>(x), of a tuple, an array or a variant.
func (p *parser) get() expression {
	n, err := strconv.ParseInt(p.tokens[2], 10, 64)
	if p.tokens = p.tokens[2:]; err != nil {
		p.fail("a number")
		return nil
	}
	p.tokens = p.tokens[2:]
	return then(p.primary(), func(v value) (value, error) {
		switch name := v.template(); {
		case name == "pair" && n < 2:
			return v.member([]string{"first", "second"}[n])
		case name != "variant":
			return v.index(n)
		}
		if held, err := integerOf(v.variantIndex); err != nil || held != n {
			return v, cmp.Or(err, fmt.Errorf("the variant holds its alternative %d", held))
		}
		return v.contents()
	})
}

// isArray reports whether a name is that of an array of this frame or unit.
func (s *Scope) isArray(name string) bool {
	near := *s
	near.Modules = nil
	v, err := near.lookup(name)
	return (err == nil && v.kind == array) || errors.Is(err, errNotAllocated)
}

func errNoCalls() error {
	return fmt.Errorf("the program's functions cannot be called; there are %s, and .%s()", strings.Join(slices.Sorted(maps.Keys(functions)), ", "), strings.Join(methods, "(), ."))
}
